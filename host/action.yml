name: evalgate on the host
description: A merge gate for AI agents. Runs a suite of cases in the job itself, with its languages, tools and services.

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
      virtual environment, which the agent then uses. By default nothing is installed, and the agent
      runs in the job's environment.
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
    value: >-
      ${{ (steps.gate.outputs.artifact-name == '' || inputs.upload == 'warn'
      || steps.upload.outcome == 'success' || steps.retry.outcome == 'success') && steps.gate.outputs.verdict || 'error' }}
  run-dir:
    description: The run folder, relative to the workspace.
    value: ${{ steps.gate.outputs.run-dir }}
  junit:
    description: The JUnit report, relative to the workspace.
    value: ${{ steps.gate.outputs.junit }}
  metrics:
    description: Each metric's score and threshold, as JSON.
    value: ${{ steps.gate.outputs.metrics }}
  artifact-url:
    description: The link to the uploaded run folder.
    value: ${{ steps.upload.outputs.artifact-url || steps.retry.outputs.artifact-url || steps.gate.outputs.artifact-url }}

# An organisation's policy of pinning actions to commits covers the actions used here too.
runs:
  using: composite
  steps:
    # For evalgate alone. The job's PATH, and so its Python, stay as they are.
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        update-environment: "false"

    - name: Install evalgate
      id: install
      shell: bash
      working-directory: ${{ github.action_path }}/..
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
        VENV: ${{ runner.temp }}/evalgate-venv
        VENV_PYTHON: ${{ runner.temp }}/evalgate-venv/${{ runner.os == 'Windows' && 'Scripts/python.exe' || 'bin/python' }}
      run: |
        # That Python looks for its library in the hosted runners' tool cache, which a container job or a
        # self-hosted runner keeps elsewhere. The folder goes last, so that the job's own libraries win.
        if [[ $RUNNER_OS == Linux && $BASE_PYTHON != /opt/hostedtoolcache/* ]]; then
          export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${BASE_PYTHON%/bin/*}/lib"
          echo "library-path=$LD_LIBRARY_PATH" >> "$GITHUB_OUTPUT"
        fi
        "$BASE_PYTHON" -I -m venv --without-pip "$VENV"
        "$BASE_PYTHON" -I -m pip --python "$VENV_PYTHON" install --quiet --disable-pip-version-check --constraint requirements.txt uv
        "$VENV_PYTHON" -I -m uv pip install --quiet --python "$VENV_PYTHON" --requirement requirements.txt .
        printf '%s\n' "python=$VENV_PYTHON" "nonce=$RANDOM$RANDOM" >> "$GITHUB_OUTPUT"

    - name: Run the gate
      id: gate
      shell: bash
      env:
        GATE_PYTHON: ${{ steps.install.outputs.python }}
        GATE_LIBRARY_PATH: ${{ steps.install.outputs.library-path }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_LIVE: ${{ inputs.live }}
        INPUT_INSTALL: ${{ inputs.install }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_REPORT_ONLY: ${{ inputs.report-only }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_ACCEPT_ONLY: ${{ inputs.accept-only }}
        INPUT_BASE_BRANCHES: ${{ inputs.base-branches }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_RETENTION_DAYS: ${{ inputs.retention-days }}
      # With exec, a cancel signal reaches evalgate and not only the shell.
      run: |
        if [[ $GATE_LIBRARY_PATH ]]; then export LD_LIBRARY_PATH="$GATE_LIBRARY_PATH"; fi
        exec "$GATE_PYTHON" -I "$GITHUB_ACTION_PATH/../entrypoint.py"

    # Only JavaScript and container actions can reach the artifact service. There is no name if there is nothing to send.
    - name: Upload the run folder
      id: upload
      if: always() && steps.gate.outputs.artifact-name != ''
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.gate.outputs.artifact-name }}
        path: ${{ steps.gate.outputs.run-dir }}
        retention-days: ${{ inputs.retention-days }}
        include-hidden-files: "true"
        if-no-files-found: error

    # Another job of the matrix may have taken the name in the meantime.
    - name: Upload it under another name
      id: retry
      if: always() && steps.upload.outcome == 'failure'
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.gate.outputs.artifact-name }}.${{ steps.install.outputs.nonce }}
        path: ${{ steps.gate.outputs.run-dir }}
        retention-days: ${{ inputs.retention-days }}
        include-hidden-files: "true"
        if-no-files-found: error

    - name: Report the failed upload
      id: report
      if: always() && steps.retry.outcome == 'failure'
      shell: bash
      env:
        LEVEL: ${{ inputs.upload == 'warn' && 'warning' || 'error' }}
      run: |
        echo "::$LEVEL::The run could not be uploaded. The input \`upload\` says whether that fails the step."
        test "$LEVEL" = warning
