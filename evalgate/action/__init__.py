"""The GitHub Action: inputs in, one run, and its outputs, artifact and comment out."""
