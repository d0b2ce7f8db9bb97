name: setup-python
description: Stands in for actions/setup-python, offline. Offers the Python in $RIG_PYTHON.
inputs:
  python-version: {description: Ignored.}
  update-environment: {description: Must be false., default: "true"}
outputs:
  python-path: {description: The interpreter., value: "${{ env.RIG_PYTHON }}"}
runs:
  using: composite
  steps:
    - shell: bash
      env: {UPDATE: "${{ inputs.update-environment }}"}
      run: test "$UPDATE" = false
