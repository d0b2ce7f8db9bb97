import pytest

from evalgate import EvalgateError, check

ORDER = {"type": "object", "required": ["id"], "properties": {"items": {"type": "array", "items": {"type": "integer"}}}}


@pytest.mark.parametrize(
    "output", ['{"a": 1}', "[1]", 'Here:\n```json\n{"a": 1}\n```\nDone.', '```\r\n{"a": "```"}\r\n```']
)
def test_json_is_the_output_or_its_one_fenced_block(output):
    assert check(output, {"json": True}).status == "pass"


@pytest.mark.parametrize(
    "output", ["{'a': 1}", '{"a": NaN}', 'It is {"a": 1}', "```\n1\n```\n```\n2\n```", "```json\n{}", "[" * 100_000]
)
def test_anything_else_is_not_json(output):
    result = check(output, {"json": True})
    assert result.status == "fail"
    assert "expected JSON" in result.message


def test_a_subset_holds_at_every_depth_and_every_difference_is_named():
    answer = {"order": {"id": 7, "paid": True, "items": [{"sku": "a", "qty": 1}]}, "note": "x"}
    assert check(answer, {"json": {"order": {"id": 7.0, "items": [{"sku": "a"}]}}}).status == "pass"
    message = check(answer, {"json": {"order": {"paid": 1, "items": [{"qty": 2}]}, "total": 3}}).message
    assert "`order.paid` is true (boolean), expected 1 (number)" in message
    assert "`order.items[0].qty` is 1, expected 2" in message
    assert "`total` is missing" in message


def test_a_schema_miss_names_each_field():
    assert check('{"id": 1, "items": [1]}', {"json_schema": ORDER}).status == "pass"
    message = check('{"items": [1, "two"]}', {"json_schema": ORDER}).message
    assert "'id' is a required property" in message
    assert "`$.items[1]`: 'two' is not of type 'integer'" in message


def test_a_schema_can_be_a_file(project):
    project.write("order.yaml", "required: [id]")
    project.suite([{"name": "a", "run": {"prompt": "{}"}, "expect": {"json_schema": "order.yaml"}}])
    assert "'id' is a required property" in project.run().cases["a"]["checks"][0]["message"]


@pytest.mark.parametrize(
    ("expect", "complaint"),
    [
        ({"json_schema": {"$ref": "http://127.0.0.1:9/s.json"}}, "nothing is fetched"),
        ({"json_schema": {"type": "strng"}}, "valid JSON Schema"),
        ({"json_schema": "absent.json"}, "cannot read absent.json"),
        ({"json_schema": {}}, "expected a JSON Schema"),
        ({"json_schema": {"type": "object", "properties": {"a": {"requird": ["id"]}}}}, "did you mean `required`"),
        ({"json_schema": {"name": "string", "age": "integer"}}, "would accept anything"),
        ({"json_schema": {"pattern": "a{99999999999}"}}, "too large"),
        ({"json_schema": {"properties": {"to": {"format": "emial"}}}}, "did you mean `email`"),
        ({"json_schema": {"format": "phone"}}, "cannot be checked; use `pattern`"),
        ({"json_schema": {"type": "object", "team": {"type": "string"}}}, "put a field under `properties`"),
        ({"json": False}, "expected true"),
    ],
)
def test_a_format_check_that_could_check_nothing_is_refused(expect, complaint):
    with pytest.raises(EvalgateError, match=complaint):
        check("{}", expect)


@pytest.mark.parametrize(
    "schema", [{"$id": "http://127.0.0.1:9/a", "$ref": "b"}, {"$ref": "#/$defs/none"}, {"$ref": "#"}]
)
def test_a_ref_that_leads_nowhere_is_an_error(schema):
    result = check("{}", {"json_schema": schema})
    assert result.status == "error"
    assert "$ref" in result.message


@pytest.mark.parametrize(
    ("answer", "status"), [({"id": 1, "x_a": 2}, "pass"), ({"x_a": "2"}, "fail"), ({"other": 2}, "fail")]
)
def test_pattern_properties_and_additional_properties(answer, status):
    schema = {
        "properties": {"id": {}},
        "patternProperties": {"^x_": {"type": "integer"}},
        "additionalProperties": False,
    }
    assert check(answer, {"json_schema": schema}).status == status


def test_an_answer_that_breaks_a_check_is_that_check_s_error():
    result = check("1e999", {"json_schema": {"multipleOf": 0.01}, "contains": "1e999"})
    assert [each.status for each in result.checks] == ["error", "pass"]


@pytest.mark.parametrize(
    ("name", "valid"),
    [
        ("date-time", "2027-01-31T12:00:00Z"),
        ("uri", "https://shop.test/a"),
        ("duration", "P3D"),
        ("hostname", "shop.test"),
    ],
)
def test_a_schema_s_formats_are_checked(name, valid):
    statuses = [check(f'"{text}"', {"json_schema": {"format": name}}).status for text in (valid, "next week")]
    assert statuses == ["pass", "fail"]
