name: setup-node
description: Stands in for actions/setup-node, offline. Leaves this machine's Node in place.
inputs:
  node-version: {description: Ignored.}
runs:
  using: composite
  steps:
    - {shell: bash, run: node --version}
