import json

import pytest

SOUND = "- {name: a, run: {prompt: hi}, expect: {contains: hi}}\n"


@pytest.mark.parametrize("between", [0, 60])
def test_a_syntax_error_does_not_hide_the_problems_above_it(project, problems, between):
    sound = "".join(f"- {{name: c{n}, run: {{prompt: hi}}, expect: {{contains: hi}}}}\n" for n in range(between))
    project.suite(sound + "- {name: a, run: {prompt: hi}, expect: {contians: hi}}\n- {name: [\n")
    first, second = problems()
    assert ("did you mean `contains`" in first, "not valid YAML" in second) == (True, True)


def test_every_problem_is_reported_at_once_with_its_place(project, problems):
    project.write("evalgate.yaml", "evals:\n  agent: agent:answer\n  trails: 2\n  thresholds: {containment: 1.5}\n")
    project.write(
        "evals/cases.yaml",
        """
        - name: one
          run:
            prompt: hi
            expect: {contains: x}
        - name: two
          run: {prompt: hi}
          expect:
            contain: [x]
            tools_used:
              - {name: find, arg: {q: 1}}
            matches: "("
        """,
    )
    assert problems() == [
        "evalgate.yaml:3:3: unknown key `trails`; did you mean `trials`?",
        "evalgate.yaml:4:16: `containment`: expected less than or equal to 1, got 1.5",
        "evals/cases.yaml:4:5: `expect` is indented under `run`; move it left, to stand beside `run`",
        "evals/cases.yaml:8:5: unknown key `contain`; did you mean `contains`?",
        "evals/cases.yaml:10:22: unknown key `arg`; did you mean `args`?",
        'evals/cases.yaml:11:5: `matches`: expected a regular expression, got "(": missing ) at position 1',
    ]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("", "has no check"),
        ("expect: ", "expected a mapping of checks"),
        ("expect: {}", "expected a mapping of checks"),
        ("expect: []", "expected a mapping of checks"),
        ("expect: [contains]", "expected a mapping of checks"),
        ("expect: {gate: true}", "modifiers but no check"),
        ("expect: {contains: []}", "expected at least one item"),
        ("expect: {judge: []}", "`judge`: expected text"),
        ('expect: {contains: ""}', "empty string"),
        ("expect: {not_contains: [a, ' ']}", "empty string"),
        ("expect: {contains: }", "empty string"),
        ("expect: {contains: {a: b}}", "expected text"),
        ("expect: {contains: a, contains: b}", "`contains` is given twice"),
        ("expect: {no_tools: false}", "checks nothing"),
        ("expect: {no_extra_calls: false}", "checks nothing"),
        ("expect: {tools_not_used: true}", "expected a tool's name"),
        ("expect: {tools_not_used: 'refund, delete'}", "expected a tool's name"),
        ("expect: {matches: '((a{1000}){1000}){1000}'}", "over the limit of 100,000"),
        ("expect: {tool_order: [a]}", "two or more"),
        ("expect: {max_tokens: lots}", 'expected a whole number, got "lots"'),
        ("expect: {max_seconds: .nan}", "`max_seconds`: expected"),
        ("expect: {max_seconds: nan}", "finite"),
        ("expect: {contains: a, weight: 0}", "greater than 0"),
        ("expect: {contains: a, soft: true, gate: true}", "cannot also have `gate`"),
        ("expect: {tools_used: a, exact: true}", "changes none of the checks"),
        ("expect: {python: check}", "`module:function`"),
        ("contains: a", "belongs under `expect:`"),
        ("expect: {contains: a}, trials: 0", "`trials`: expected greater than or equal to 1"),
        ("expect: {contains: a}, turns: [{run: {prompt: b}}]", "either `run` or `turns`"),
        ("expect: {contains: a, gate: true}, quarantine: {until: 2030-01-01, reason: x}", "cannot be quarantined"),
        ("expect: {contains: a}, quarantine: {until: 2030-13-45, reason: x}", "expected a date"),
        ("expect: {contains: a}, quarantine: {until: 0, reason: x}", "expected a date"),
        ("expect: {contains: a, soft: true}, min_score: 0.5", "nothing to go by"),
        ("expect: {contains: !secret a}", "the tag `!secret`"),
        ("expect: {contains: *absent}", "alias `*absent`"),
        ("expect: &loop [*loop]", "alias `*loop`"),
    ],
)
def test_a_case_that_would_assert_less_than_it_seems_to_is_refused(problems, keys, complaint):
    [problem] = problems(f"- {{name: a, run: {{prompt: hi}}, {keys} }}")
    assert problem.startswith("evals/cases.yaml:1:")
    assert complaint in problem


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "got an empty file"),
        ("# nothing yet\n", "got an empty file"),
        ("*alias", "expected a list of cases"),
        ("- name: a\n  run:\xa0x\n    y: z\n", "no-break spaces"),
        ('- {name: a, expect: {matches: "BK-\\d"}}', "single quotes"),
        ("- {name: a, run: {prompt: ${ask}}}", "a line of its own"),
        ("- {name: a, run: {prompt: Book it, please do}, expect: {contains: x}}", "a comma ends a value"),
        ("[]", "got an empty list"),
        ("cases:\n" + SOUND, "got a mapping"),
        (SOUND + "---\n" + SOUND, "one YAML document"),
        (SOUND * 2, "the name `a` is taken by the case at evals/cases.yaml:1:3"),
        ("- name: a\n\trun: x\n", "not valid YAML"),
        ("- {name: a, expect: {contains: x}}", "has no `run`"),
        (SOUND.replace("hi", "\x07", 1), "control characters"),
        (SOUND.encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_file_that_is_no_list_of_cases_says_why(project, problems, text, complaint):
    project.suite(SOUND).write("evals/cases.yaml", text)
    [problem] = problems()
    assert complaint in problem


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"thresholds": {"containmnt": 0.5}}, "there is no metric `containmnt`; did you mean `containment`?"),
        ({"thresholds": {"containment": 80}}, "less than or equal to 1"),
        ({"cases_": "x"}, "did you mean `cases`?"),
        ({"regression": "off"}, "'block' or 'warn'"),
        ({"tools": ["kb_search"]}, "`kb_serch` is not among the config's `tools`; did you mean `kb_search`?"),
    ],
)
def test_config_faults(problems, config, complaint):
    [problem] = problems("- {name: a, run: {prompt: hi}, expect: {tools_not_used: kb_serch}}", **config)
    assert complaint in problem


def test_a_fault_in_the_config_hides_none_in_the_cases(problems):
    assert ["trails" in problem or "is taken" in problem for problem in problems(SOUND * 2, trails=2)] == [True, True]


def test_no_tags_is_no_fault(load):
    assert not load(SOUND.replace("name: a", "name: a, tags: []")).cases[0].tags


def test_text_is_taken_as_typed_and_free_form_values_follow_json(load):
    [case] = load(
        """
        - name: 007
          run:
            prompt: "Explain {{ y }} and ${HOME}"
            inputs: {a: no, b: 12:30, c: 2026-01-02, d: 007, e: 1.10, f: 1e3, g: null, h: True,
              i: "1", j: [-2, .nan], on: x}
          expect:
            contains: [007, no, 1.10, 12:30, 2026-01-02, null, =]
        """
    ).cases
    assert (case.name, case.run.prompt) == ("007", "Explain {{ y }} and ${HOME}")
    assert case.expect[0].value == ["007", "no", "1.10", "12:30", "2026-01-02", "null", "="]
    assert json.dumps(list(case.run.inputs.values())) == json.dumps(
        ["no", "12:30", "2026-01-02", "007", 1.1, 1000.0, None, True, "1", [-2, ".nan"], "x"]
    )


def test_anchors_and_merges_work_and_checks_keep_their_lines(load):
    first, second = load(
        """
        - &usual
          name: a
          run: {prompt: hi}
          expect: &polite
            contains: please
        - <<: *usual
          name: b
          expect:
            <<: *polite
            judge:
              - It is kind.
              - It is short.
        """
    ).cases
    assert second.run == first.run
    assert [(check.value, check.where.line) for check in second.expect] == [
        ("It is kind.", 11),
        ("It is short.", 12),
        (["please"], 5),
    ]


def test_only_the_evals_block_is_read(project, load):
    project.suite(SOUND).write(
        "evalgate.yaml", "db: !env URL\ndb: &n 3\nevals: {agent: a:b, trials: *n}\nx: {y: 1, y: 2}\n"
    )
    assert load().config.trials == 3


def test_files_as_windows_saves_them_are_the_same_suite(project, load):
    clean = load(SOUND + SOUND.replace("name: a", "name: b"))
    for name in ("evalgate.yaml", "evals/cases.yaml"):
        project.write(name, b"\xef\xbb\xbf" + (project.path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert load().cases == clean.cases


def test_cases_can_be_globs_relative_to_the_config(project, monkeypatch):
    project.write("sub/evalgate.yml", "evals: {agent: a:b, cases: ['**/*.y*ml', x/one.yaml]}")
    project.write("sub/x/one.yaml", SOUND)
    project.write("sub/two.yaml", SOUND.replace("name: a", "name: b"))
    listed = json.loads(project.evalgate("run", "-c", "sub/evalgate.yml", "--dry", "--json").stdout)["cases"]
    assert [(case["name"], case["file"]) for case in listed] == [("b", "sub/two.yaml"), ("a", "sub/x/one.yaml")]


def test_a_pattern_that_matches_nothing_is_a_problem(project, problems):
    project.suite(SOUND).write("evalgate.yaml", "evals:\n  agent: a:b\n  cases: [evals/cases.yaml, more/*.yaml]")
    assert problems() == ["evalgate.yaml:3:29: no file matches more/*.yaml; point `cases` at your case files"]


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "C:\\x", "..\\x", "."])
def test_files_stay_inside_the_workspace(problems, path):
    [problem] = problems([{"name": "a", "run": {"prompt": "x", "files": {path: "y"}}, "expect": {"contains": "x"}}])
    assert "inside the workspace" in problem


def test_an_attachment_must_be_there_and_be_an_image_or_text(project, problems):
    project.write("scan.pdf", b"%PDF\xff\xfe")
    found = problems("- {name: a, run: {prompt: x, attachments: [gone.png, scan.pdf]}, expect: {contains: x}}")
    assert ["cannot read gone.png" in found[0], "expected UTF-8" in found[1]] == [True, True]
