"""From YAML to typed cases that know their file and line."""
