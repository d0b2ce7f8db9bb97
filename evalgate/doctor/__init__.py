"""`evalgate doctor`: finds what a first run would hit, and says what to do about each."""
