name: evalgate
description: A merge gate for AI agents. Runs a suite of cases in a container, and fails the step if the agent got worse.
branding:
  icon: check-circle
  color: green

inputs:
  config:
    description: The config file, relative to the workspace. By default, evalgate.yaml or evalgate.yml.
  tags:
    description: Run only the cases that have one of these tags, separated by commas.
  shard:
    description: Run one part of the suite, as I/N. A later job with `merge` gives the verdict.
  merge:
    description: >-
      Run nothing, and give one verdict from shards. `true` fetches the shards of this workflow run;
      a folder or a glob names shards that are already downloaded.
  live:
    description: Call the agent and its model for every trial, and neither reuse nor replay the baseline's.
    default: "false"
  install:
    description: >-
      A shell command that installs the project's dependencies. It runs in the config's folder, inside a new
      virtual environment, which the agent then uses. By default they come from uv.lock, pyproject.toml
      or requirements.txt.
  anthropic-api-key:
    description: The key for the judge, also given to the agent as ANTHROPIC_API_KEY.
  github-token:
    description: Reads the baseline and writes the comment. The agent never gets it.
    default: ${{ github.token }}
  comment:
    description: Keep one comment on the pull request up to date.
    default: "true"
  report-only:
    description: Report a failing verdict without failing the step. Errors still fail it.
    default: "false"
  accept:
    description: Let regressions and weakenings through, as the label `evalgate:accept` does.
    default: "false"
  accept-only:
    description: Let only `regression` or only `weakening` through, as the label `evalgate:accept-regression` or `evalgate:accept-weakening` does.
  base-branches:
    description: Branches, besides the default one, whose runs become baselines. Names or globs, separated by commas.
  upload:
    description: >-
      Whether to store the run as an artifact, which baselines and shards need. With `true` a failed upload
      fails the step, with `warn` it is only a warning, and with `false` nothing is uploaded.
    default: "true"
  retention-days:
    description: How long the artifact is kept. By default, as the repository's settings say.

outputs:
  verdict:
    description: pass, fail, error, or partial for a shard. It is error until the run and its upload have finished.
  run-dir:
    description: The run folder, relative to the workspace.
  junit:
    description: The JUnit report, relative to the workspace.
  metrics:
    description: Each metric's score and threshold, as JSON.
  artifact-url:
    description: The link to the uploaded run folder.

runs:
  using: docker
  image: Dockerfile
