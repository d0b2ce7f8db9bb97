"""What every package needs: errors, wording, files, signals, regular expressions and the masking of secrets."""
