name: %job

on:
  # No `paths` filter: a required check that never starts blocks the merge.
  pull_request:
    # `edited` checks it again when its base changes. The last two let the label `evalgate:accept` take effect.
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:
  # These runs are the baselines that pull requests are compared with.
  push:
    branches: [%branch]

permissions: {}

concurrency:
  # A label must not cancel another run of the same commit: branch protection could read the cancelled one.
  group: >-
    ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
    ${{ github.event.action }} ${{ github.event.label.name }}
  cancel-in-progress: true

jobs:
  %job:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to fetch the baseline
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
%steps
