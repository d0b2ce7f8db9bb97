#!/usr/bin/env bash
# Installs the programs that the rigs need. Run it as root on Debian, with micromamba and npm on PATH.
# What is already in the cache folder is kept, so a second run takes no time.
set -euo pipefail

cache=${EVALGATE_RIGS:-$HOME/.cache/evalgate-rigs}
mkdir -p "$cache/bin"

debian_packages() {
  hash "$@" 2>/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# No registry of images is needed: this stands in for python:slim, which has pip, and neither git nor bytecode.
base_image() {
  [ -d "$cache/rootfs" ] && return
  local rootfs=$cache/rootfs.partial
  rm -rf "$rootfs"
  debootstrap --variant=minbase --include=python3-pip,python3-venv,python-is-python3,ca-certificates \
    bookworm "$rootfs" >/dev/null
  rm -rf "$rootfs"/var/cache/apt/archives/*.deb "$rootfs"/var/lib/apt/lists/*_* "$rootfs"/usr/share/{doc,locale,man}
  find "$rootfs/usr" -name '*.pyc' -delete
  mv "$rootfs" "$cache/rootfs"
}

debian_tools() {
  debian_packages debootstrap
  base_image &
  debian_packages buildah chromium
  wait $!
}

conda_tools() {
  [ -x "$cache/bin/shellcheck" ] && return
  micromamba create --quiet --yes --prefix "$cache/conda" --channel conda-forge act actionlint shellcheck
  ln -sf "$cache"/conda/bin/{act,actionlint,shellcheck} "$cache/bin"
}

azurite() {
  [ -x "$cache/bin/azurite-blob" ] && return
  npm install --prefix "$cache/npm" --no-audit --no-fund --ignore-scripts --loglevel error azurite@3.35.0
  ln -sf "$cache/npm/node_modules/.bin/azurite-blob" "$cache/bin"
}

coding_agents() {
  [ -x "$cache/bin/codex" ] && return
  npm install --prefix "$cache/agents" --no-audit --no-fund --loglevel error \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
  ln -sf "$cache"/agents/node_modules/.bin/{claude,codex} "$cache/bin"
}

jobs=()
for job in debian_tools conda_tools azurite coding_agents; do
  "$job" &
  jobs+=($!)
done
for job in "${jobs[@]}"; do
  wait "$job"
done
