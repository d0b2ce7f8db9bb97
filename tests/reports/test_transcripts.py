"""What a transcript shows beside the turns, and which of the baseline's trials it stands beside."""

from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.trial import Play, Trial
from evalgate.reports.transcript import transcribe


def saying(number, status, words, **fields):
    return Trial(case="a", trial=number, status=status, turns=[Turn(Message("user", "hi"), Reply(words))], **fields)


def test_a_miss_stands_beside_a_pass_though_the_baseline_once_missed_alike():
    baseline = [saying(1, "fail", "No."), saying(2, "pass", "Yes.")]
    assert transcribe(saying(1, "fail", "No."), baseline).against.endswith("trial 2, which passed.")
    assert "exactly like" in transcribe(saying(1, "fail", "No.", origin="repeated"), baseline).against


def test_a_crash_in_a_played_turn_is_counted_as_that_turn():
    trial = saying(1, "error", "Yes?", error="it raised", unanswered="More", user=Play(player="p"))
    assert transcribe(trial).ending == "The conversation ended in turn 2: there was an error."


def test_a_crash_keeps_its_files_and_the_messages_that_the_case_starts_from(project):
    for folder in (".", "evals"):
        project.write(f"{folder}/a.png", b"\x89PNG\r\n\x1a\n")
    earlier = [{"role": "user", "content": "I have a lamp."}, {"role": "assistant", "content": "Show me."}]
    cases = [
        {
            "name": "a",
            "run": {"prompt": "Here", "attachments": ["a.png"], "messages": earlier},
            "expect": {"contains": "x"},
        }
    ]
    agent = "def answer(prompt, messages, attachments):\n    raise ValueError('no')\n"
    result = project.suite(cases, agent, retries=0).run()
    shown = project.evalgate("show", "a", "--run", result.folder).stdout
    assert shown, result.text
    landmarks = ["Earlier messages", "I have a lamp.", "Show me.", "Trial 1", "(attached: a.png)"]
    assert sorted(landmarks, key=shown.index) == landmarks


def test_criteria_on_one_line_each_name_their_own(project):
    cases = "- name: a\n  run: {prompt: hi}\n  expect: {contains: hi, judge: [It is kind., It is short.]}\n"
    checks = project.suite(cases).run("--no-judge").cases["a"]["checks"]
    assert [each["label"] for each in checks] == [None, "judge: It is kind.", "judge: It is short."]
