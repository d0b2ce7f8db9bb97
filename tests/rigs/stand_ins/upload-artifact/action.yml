name: upload-artifact
description: Stands in for actions/upload-artifact, offline. Copies to $RIG_UPLOADS, and fails if the name is taken.
inputs:
  name: {description: The artifact's name.}
  path: {description: The folder to copy.}
  retention-days: {description: Ignored.}
  include-hidden-files: {description: Ignored.}
  if-no-files-found: {description: Ignored.}
outputs:
  artifact-url: {description: Where the copy is., value: "${{ steps.copy.outputs.url }}"}
runs:
  using: composite
  steps:
    - id: copy
      shell: bash
      env: {NAME: "${{ inputs.name }}", FOLDER: "${{ inputs.path }}"}
      run: |
        mkdir "$RIG_UPLOADS/$NAME"
        cp -r "$FOLDER/." "$RIG_UPLOADS/$NAME"
        echo "url=$RIG_UPLOADS/$NAME" >> "$GITHUB_OUTPUT"
