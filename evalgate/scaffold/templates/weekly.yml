# Renews the baseline when nobody pushes, since its model calls are replayed for only 14 days.
# Keep its steps the same as in %job.yml. It has a file of its own because GitHub switches off
# an idle public repository's scheduled workflow, with all its other triggers.
name: %job-weekly

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions: {}

jobs:
  %job-weekly:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to fetch the baseline
      pull-requests: read # to see what was accepted since
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
%steps
