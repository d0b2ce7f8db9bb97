# Pushing the tag v1.2.3 publishes the image, and moves v1 to a commit whose action pulls that image.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  tests:
    uses: ./.github/workflows/tests.yml
    permissions:
      contents: read

  release:
    needs: tests
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: write # to move the major tag
      packages: write # to publish the image
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Check that the tag is the package's version
        run: grep -Fx "__version__ = \"${GITHUB_REF_NAME#v}\"" evalgate/__init__.py

      - name: Build the image, and run it on the example
        run: |
          docker build --tag evalgate .
          docker run --rm --volume "$PWD/examples/support:/github/workspace" --env VIRTUAL_ENV=/opt/evalgate/venv \
            --entrypoint /opt/evalgate/venv/bin/python evalgate -I -m evalgate run --out /tmp/run

      - name: Install an emulator for arm64
        run: sudo apt-get update -qq && sudo apt-get install -qq qemu-user-static

      - name: Publish the image for amd64 and arm64
        id: publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx create --use
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$image:$GITHUB_REF_NAME" --push \
            --metadata-file "$RUNNER_TEMP/image.json" .
          docker logout ghcr.io
          # The digest is that of the list of both, from which a runner picks its own.
          digest=$(grep -oP '"containerimage.digest":\s*"\K[^"]+' "$RUNNER_TEMP/image.json")
          echo "image=$image@$digest" >> "$GITHUB_OUTPUT"

      # A job pulls an action's image with no login, and a new package is private until its owner says otherwise.
      - name: Check that anyone can pull it
        env:
          IMAGE: ${{ steps.publish.outputs.image }}
        run: docker pull "$IMAGE"

      - name: Move the major tag
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ steps.publish.outputs.image }}
        run: |
          sed -i "s|^  image: Dockerfile$|  image: docker://$IMAGE|" action.yml
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Pull the image of $GITHUB_REF_NAME" action.yml
          gh auth setup-git
          git push --force origin "HEAD:refs/tags/${GITHUB_REF_NAME%%.*}"
