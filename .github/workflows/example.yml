# Both actions, as this commit has them, on examples/support.
name: example

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  # A label must not cancel another run of the same commit: branch protection could read the cancelled one.
  group: >-
    example-${{ github.event.pull_request.number || github.run_id }}
    ${{ github.event.action }} ${{ github.event.label.name }}
  cancel-in-progress: true

jobs:
  docker:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      actions: read # to fetch the baseline
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          config: examples/support/evalgate.yaml

  host:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    permissions:
      contents: read
      actions: read # to fetch the baseline
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./host
        with:
          config: examples/support/evalgate.yaml
          comment: false
