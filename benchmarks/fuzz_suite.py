"""Fuzzes the suite loader: any files must give a `UsageError`, or a suite that is no weaker than itself.

    uv run --no-project --with atheris python benchmarks/fuzz_suite.py -max_total_time=600

The fuzzer's bytes choose edits to a valid suite: first to its data, then to the bytes that this is saved as.
"""

import json
import re
import sys
from pathlib import Path

import atheris
import yaml
from fuzz_edits import Editor

with atheris.instrument_imports(include=["evalgate"]):
    from evalgate.common.errors import UsageError
    from evalgate.suite.loader import load_suite
    from evalgate.suite.trees import Revision
    from evalgate.weakening.comparison import compare_with

CONFIGS = """
- agent: agent:answer
- agent: {python: agent:answer, interpreter: python3, tool_error: ^Error}
  name: support
  cases: [evals/**/*.yaml]
  thresholds: {containment: 0.8, grounding: 1}
  trials: 2
  timeout: 1.5
  expect: {label: cap, tools_not_used: {name: "pa*", args: {usd: {$gt: 200}, to: {$contains: {$matches: a}}}}}
- {agent: {command: [node, agent.js, "{prompt}"], format: json}, tools: [pay, find], fixture: "a:b", retries: 1}
- agent: {http: "http://127.0.0.1:9/chat", headers: {x-key: "${KEY}"}, body: {q: "{prompt}"}, output: "a[0].b"}
  regression: warn
  weakening: warn
- agent: {model: small, system: note.txt, user: "{prompt} {inputs.n}", schema: schema.json}
  judge_model: large
  judge: {provider: openai, base_url: "http://127.0.0.1:9", api_key_env: KEY, max_bytes: 9000, extra_body: {a: 1}}
  prices: {large: {input: 1, output: 5, cache_read: 0.1, cache_write: 2}}
  max_cost_usd: 2
- agent: agent:answer
  block_on: regression
  max_trials: 6
  undecided: block
  limits: {cost_usd: +20%, tokens: 900, p95_seconds: 4}
  traffic: replay
  watch: ["*.py", "!note.txt"]
  judge_model: large
  user_model: small
  expect: [{label: cap, not_contains: " ai ", gate: true}]
- agent: {transcripts: rows.jsonl}
  judge: {provider: {python: "scorers:judge"}, timeout: 5, concurrency: 2}
  embeddings: {model: tiny, base_url: "http://127.0.0.1:9"}
  variants: {a: {params: {x: 1}, matrix: {model: [s, l]}, agent: "b:c"}}
"""
CASES = r"""
- name: wording
  description: Words.
  tags: [smoke]
  min_score: 0.5
  run: {prompt: It broke., inputs: {n: 1}, attachments: note.txt, files: {a/b.txt: text}}
  expect:
    - {contains: [refund, 5 days], at_least: 0.5, weight: 2, label: facts, metric: tone}
    - {contains_any: [sorry, alas], equals: Sorry, exact: true, soft: true}
    - {not_contains: password, matches: '\d+ (days|weeks)', gate: true, scope: conversation}
- name: tools
  gate: true
  run: {prompt: Pay.}
  expect:
    - {tools_used: [find, {name: pay, args: {usd: 5, to: [me]}, status: any, times: 2}], no_extra_calls: [pay]}
    - {tool_order: [find, pay], tools_not_used: [wipe], max_tool_calls: 3}
- name: talk
  trials: 3
  timeout: 5
  serial: db
  fixture: a:b
  turns:
    - {run: {prompt: Hello.}, expect: {no_tools: true, stop: true}}
    - {run: {prompt: Bye.}, expect: {max_tokens: 100, max_seconds: 2.5, max_cost_usd: 0.1}}
  expect: {grounded: true, python: "scorers:check"}
- name: judged
  manual: true
  quarantine: {until: 2027-01-01, reason: flaky}
  run: {prompt: Explain.}
  expect:
    - {judge: [It is kind.], choices: {good: 1, bad: 0}}
    - {relevant: true, safe: true, faithful: true, correct: Because., similar_to: Because.}
- name: either
  run: {prompt: Move it.}
  expect:
    - any_of: [{tools_used: {name: pay, args: {usd: {$in: [1]}}}}, {not_matches: a, scope: all, context_contains: b}]
    - python: {function: "scorers:check", with: {limit: 4}}
- {name: played, user: {goal: A refund., opening: Hello., max_turns: 3}, expect: {tools_used: pay}}
- {name: scripted, user: {python: "scorers:check"}, expect: {contains: Bye}}
- {name: broken_tool, run: {prompt: Pay., folder: shop}, tool_results: {pay: {error: late}}, expect: {raises: KeyError}}
- {name: excepted, except: cap, run: {prompt: Hi.}, expect: {contains: Hi}}
- {name: nested, dataset: "rows.json#test", run: {prompt: "${input[-1].content}"}, expect: {contains_any: "${ideal}"}}
- name: structure
  run: {prompt: List.}
  expect: [{json: {id: 1, tags: [a]}, json_schema: schema.json}, {json_schema: {type: array}}]
- {name: "csv_${id}", dataset: rows.csv, run: {prompt: "${ask}"}, expect: {equals: "${want}", max_tokens: "${id}"}}
- {name: jsonl, dataset: rows.jsonl, run: {prompt: "Say ${ask} $${x}", inputs: "${inputs}"}, expect: "${expect}"}
"""
OTHER_FILES = """
rows.csv: "A title\\nid,ask,want\\n1,Two and two?,4\\n2,\\"Three, and two?\\",5\\n"
rows.jsonl: [{ask: Hi, inputs: {n: 1.5}, expect: {contains: [Hi], json: {a: null}, tools_used: [{name: pay}]}}]
rows.json: {test: [{input: [{role: user, content: Two and two}], ideal: ["4", four]}]}
shop/a.txt: Stock.
schema.json:
  $schema: https://json-schema.org/draft/2020-12/schema
  $defs: {id: {type: string, pattern: ^a+$}}
  properties: {id: {$ref: "#/$defs/id"}}
  required: [id]
note.txt: It came in pieces.
scorers.py: "def check(output): return True"
"""
SEEDS = [json.dumps(yaml.safe_load(text), default=str) for text in (CONFIGS, CASES, OTHER_FILES)]
WORDS = {*re.findall(r"[\w$]+", "".join(SEEDS)), "evidence", "$id", "items", "enum"}
ODD_VALUES = ["\0", "\n", "é", "(" * 3000, "a{99999999999}", "${x}", "{", "{0}", "<<", "/"]
ODD_VALUES += ["..", "**", "[", "http://[", "http://a:b", "evals/cases.yaml", "evalgate.yaml", "rows.csv", "a.png"]
ODD_BYTES = [bytes([byte]) for byte in b"\0\t\n\r \"#$'*,-:;?[]{|}\xff"]
ODD_BYTES += [b"&a ", b"*a ", b"<<: ", b"!x ", b"!!set ", b"\n---\n", b"%YAML 9.9\n", b"\xef\xbb\xbf", b"\xc2\x85"]
ODD_BYTES += [rb"\ud800", rb"\U00110000", rb"\u0000", b"NaN", b"1e999", b"[" * 99, b"[" * 2000, b"9" * 5000]
EDITOR = Editor(SEEDS, WORDS, ODD_VALUES, lambda data: data.ConsumeUnicodeNoSurrogates(12))


def edit_bytes(files, name, data):
    start = data.ConsumeIntInRange(0, len(files[name]))
    new = data.PickValueInList(ODD_BYTES) if data.ConsumeBool() else data.ConsumeBytes(data.ConsumeIntInRange(0, 4))
    files[name] = files[name][:start] + new + files[name][start + data.PickValueInList([0, 0, 1, 5, 10_000]) :]


def saved(name, value):
    if name.endswith(".yaml"):
        return yaml.dump(value, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False)
    if name.endswith(".jsonl") and isinstance(value, list):
        return "\n".join(map(json.dumps, value))
    return value if isinstance(value, str) else json.dumps(value)


def edited_suite(data):
    configs, cases, files = map(json.loads, SEEDS)
    case = data.PickValueInList(cases)
    files |= {"evalgate.yaml": {"evals": data.PickValueInList(configs)}, "evals/cases.yaml": [case]}
    in_use = ["evals/cases.yaml", "evalgate.yaml", *(name for name in files if name in str(case))]
    for _ in range(data.ConsumeIntInRange(0, 3)):
        name = data.PickValueInList(in_use)
        files[name] = EDITOR.edit(files[name], data)
    files = {name: saved(name, value).encode() for name, value in files.items()}
    for _ in range(data.PickValueInList([0, 0, 1, 2, 4])):
        edit_bytes(files, data.PickValueInList(in_use), data)
    return files


def check(files):
    tree = Revision("the fuzzer's", Path.cwd(), files, files.__getitem__)
    try:
        suite = load_suite(None, tree)
    except UsageError as error:
        assert error.problems
        assert all(problem.message.encode() for problem in error.problems)
        return
    assert suite.cases
    assert all(any(case.checks) and case.fingerprint() for case in suite.cases)
    found = compare_with(suite, tree).found
    assert not found, found


def fuzz(raw):
    files = edited_suite(atheris.FuzzedDataProvider(raw))
    try:
        check(files)
    except Exception as error:
        error.add_note("\n".join(f"{name}: {content!r}" for name, content in files.items()))
        raise


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-max_len=100", "-len_control=0", "-timeout=20"], fuzz)
    atheris.Fuzz()
