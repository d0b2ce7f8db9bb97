import jsonschema
import pytest
from pydantic import TypeAdapter, ValidationError

from evalgate.agents import AGENTS, AnyAgent
from evalgate.common.shapes import Shape


class Config(Shape):
    agent: AnyAgent


EXAMPLES = [
    ("app.agent:answer", "python", "app.agent:answer"),
    ({"python": "app:answer", "interpreter": "env/bin/python"}, "python", "app:answer"),
    ({"command": ["node", "my agent.js"], "format": "json"}, "command", "node 'my agent.js'"),
    ({"http": "https://me:pw@localhost/chat?key=1", "start": ["npm", "start"]}, "http", "https://localhost/chat"),
    ({"transcripts": "runs.jsonl", "tool_error": "^Error"}, "transcripts", "runs.jsonl"),
    ({"model": "claude-sonnet-5-5"}, "model", "claude-sonnet-5-5"),
]


@pytest.mark.parametrize(("value", "kind", "description"), EXAMPLES)
def test_a_key_chooses_the_kind(value, kind, description):
    agent = Config(agent=value).agent
    assert type(agent) is AGENTS[kind]
    assert description in agent.describe()


def test_editors_get_a_schema_that_agrees():
    validator = jsonschema.Draft202012Validator(TypeAdapter(AnyAgent).json_schema())
    assert all(validator.is_valid(value) for value, *_ in EXAMPLES)
    assert not validator.is_valid({"pyton": "app:answer"})
    assert not validator.is_valid({"python": "app:answer", "command": ["node"]})


@pytest.mark.parametrize(
    ("value", "place", "message"),
    [
        ("agent.py", ("python",), "expected `module:function`"),
        ("node agent.js", (), 'for a program, write {command: ["node", "agent.js"]}'),
        ("http://localhost:8000/chat", (), 'for a server, write {http: "http://localhost:8000/chat"}'),
        (None, (), "expected `module:function` or a mapping"),
        ({"pyton": "app:answer"}, ("pyton",), "did you mean `python`?"),
        ({"HTTP": "http://localhost"}, ("HTTP",), "did you mean `http`?"),
        (
            {"url": "http://localhost"},
            (),
            "expected one of the keys python, command, http, transcripts, model; got: url",
        ),
        ({"python": "a:b", "command": ["node"]}, (), "got `python` and `command`"),
        ({"python": "a:b", "headers": {}}, ("headers",), "unknown key `headers`"),
        ({"command": "node agent.js"}, ("command",), 'no shell is used: ["node", "agent.js"]'),
        ({"command": ["echo", {"prompt": None}]}, ("command",), 'needs quotes in YAML: "{prompt}"'),
        ({"http": "http://localhost", "body": {"q": {"inputs.id": None}}}, ("body",), "needs quotes"),
        ({"command": []}, ("command",), "at least one"),
        ({"command": ["node"], "format": "xml"}, ("format",), "'text' or 'json'"),
        ({"http": "localhost:8000"}, ("http",), "starts with http://"),
        ({"http": "http://localhost", "output": "a[0"}, ("output",), "JMESPath"),
        ({"http": "http://localhost", "body": {"q": ["Say {promt}"]}}, ("body",), "did you mean `prompt`?"),
        ({"http": "http://localhost", "body": {"q": "{question}"}}, ("body",), "unknown placeholder `{question}`"),
        ({"http": "http://localhost", "headers": {"X Key": "1"}}, ("headers", "X Key", "[key]"), "a header's name"),
    ],
)
def test_a_mistake_is_one_error_in_its_place(value, place, message):
    with pytest.raises(ValidationError) as raised:
        Config(agent=value)
    [error] = raised.value.errors()
    assert error["loc"] == ("agent", *place)
    assert message in error["msg"]
