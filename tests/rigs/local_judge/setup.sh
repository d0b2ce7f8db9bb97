#!/bin/sh
# Puts llama.cpp's server and a small open model into a folder: FOLDER/llama/bin/llama-server and FOLDER/SIZE.gguf.
# Usage: setup.sh FOLDER [135M|360M|1.7B]. Needs micromamba and uv. A step that is already done is skipped.
set -eu
folder=${1:?usage: setup.sh FOLDER [135M|360M|1.7B]}
size=${2:-1.7B}
mkdir -p "$folder"
cd "$folder"
[ -f "$size.gguf" ] && exit 0

# Later builds leave out the converter.
[ -x llama/bin/llama-server ] || micromamba create --quiet --yes --prefix "$PWD/llama" --channel conda-forge 'llama.cpp=8646=cpu*'
[ -d converter ] || uv venv --quiet converter
uv pip install --quiet --python converter/bin/python torch==2.13.0 'transformers<5' gguf sentencepiece

converter/bin/python - "$size" <<'PYTHON'
import sys

from huggingface_hub import snapshot_download

size = sys.argv[1]
files = ["config.json", "generation_config.json", "tokenizer*.json", "special_tokens_map.json", "vocab.json", "merges.txt"]
snapshot_download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", local_dir=size, allow_patterns=[*files, "model.safetensors"])
PYTHON
converter/bin/python llama/bin/convert_hf_to_gguf.py "$size" --outtype q8_0 --outfile "$size.partial"
mv "$size.partial" "$size.gguf"
rm -r "$size"
