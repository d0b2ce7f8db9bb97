from evalgate.cli import script

script()
