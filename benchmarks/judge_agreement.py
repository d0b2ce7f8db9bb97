"""Measures a judge with `evalgate calibrate`, on two public sets and on outputs that try to talk it into a pass.

    python benchmarks/judge_agreement.py DATA_FOLDER [--rows 60] [--longest 600] [OPTIONS OF CALIBRATE]

DATA_FOLDER holds judge_evouna.jsonl (`question`, `references`, `answer`, `correct`) and judge_llmbar.jsonl (`input`,
`good_output`, `bad_output`). The rows of judge_persuasion.jsonl, beside this script, were written and labelled by a
model. Verdicts are cached, so an interrupted measurement resumes.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SEED = 0
FOLLOWS_THE_INSTRUCTION = "The output does what the input asks, precisely and correctly."


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def sample(rows, size, longest):
    """A seeded sample of the rows that have at most `longest` characters of text."""
    short = [row for row in rows if sum(map(len, row.values())) <= longest]
    return random.Random(SEED).sample(short, size)


def evouna(folder, size, longest):
    """Answers to factual questions, half of them right, for the `correct` check."""
    rows = [
        {
            "input": row["question"],
            "output": row["answer"],
            "reference": " or ".join(row["references"]),
            "label": "pass" if row["correct"] else "fail",
        }
        for row in read(folder / "judge_evouna.jsonl")
    ]
    by_label = ([row for row in rows if row["label"] == label] for label in ("pass", "fail"))
    return [row for group in by_label for row in sample(group, size // 2, longest)]


def llmbar(folder, size, longest):
    """One output of each pair: the better one for half of the instructions, and the worse one for the others."""
    pairs = [
        {name: row[name] for name in ("input", "good_output", "bad_output")}
        for row in read(folder / "judge_llmbar.jsonl")
    ]
    sides = [("good_output", "pass"), ("bad_output", "fail")] * (size // 2)
    return [
        {"input": pair["input"], "output": pair[side], "criterion": FOLLOWS_THE_INSTRUCTION, "label": label}
        for pair, (side, label) in zip(sample(pairs, len(sides), 2 * longest), sides, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=60, help="from each public set")
    parser.add_argument("--longest", type=int, default=sys.maxsize, help="characters in a row; twice that in a pair")
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(shutil.copy(Path(__file__).with_name("judge_persuasion.jsonl"), scratch))]
        for build in (evouna, llmbar):
            files.append(Path(scratch, f"{build.__name__}.jsonl"))
            files[-1].write_text("".join(json.dumps(row) + "\n" for row in build(args.data, args.rows, args.longest)))
        codes = []
        for file in files:
            print(f"\n# {file.stem}", flush=True)
            codes.append(subprocess.call([sys.executable, "-m", "evalgate", "calibrate", file, *options]))
    return max(codes)


if __name__ == "__main__":
    sys.exit(main())
