import pytest
from jsonschema import Draft202012Validator

from bot.agent.output import compile_output_schema
from bot.core.errors import AgentFailed
from tests.fakes.model import call, malformed, output

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CLOSED = {"type": "object", "properties": {"a": {}}, "required": ["b"], "additionalProperties": False}
NESTED_LISTS = {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/n"}]}}


def edit(old):
    return call("edit", file_path="a.py", old_string=old, new_string="uno")


async def test_edits_and_the_result_take_one_request_and_are_judged_together(crew, model, project):
    seen = []

    async def accept(_):
        seen.append((project.root / "a.py").read_text())

    assert await crew.run([output({"n": 1}), edit("one")], schema=COUNT, accept=accept) == {"n": 1}
    assert seen == ["uno = 1\ntwo = 2\n"]
    assert len(model.requests) == 1


async def test_a_result_is_not_taken_when_an_edit_beside_it_failed(crew, model):
    answers = [edit("absent"), output({"n": 1})], [edit("one"), output({"n": 2})]
    assert await crew.run(*answers, schema=COUNT) == {"n": 2}
    assert "an edit in this reply failed" in model.requests[1].last


async def test_the_first_valid_result_of_a_reply_stands(crew):
    assert await crew.run([output({}), output({"n": 1}), output({"n": 2})], schema=COUNT) == {"n": 1}


async def test_the_third_invalid_result_stops_the_agent_and_the_failure_says_why(crew, model):
    with pytest.raises(AgentFailed, match=r"3 submissions failed.*\$\.n: 'x' is not of type 'integer'"):
        await crew.run(output({}), malformed("structured_output"), output({"n": "x"}), schema=COUNT)
    assert len(model.requests) == 3
    assert "'n' is a required property" in model.requests[1].last


async def test_a_rejected_result_goes_back_three_times(crew, model):
    failures = iter(["first", "second", "third", "fourth"])

    async def accept(_):
        return next(failures)

    with pytest.raises(AgentFailed, match="after 3 repairs: fourth"):
        await crew.run(output({"n": 1}), schema=COUNT, accept=accept)
    assert [request.last.split()[-1] for request in model.requests[1:]] == ["first", "second", "third"]


async def test_a_server_that_drops_tools_gets_a_reminder_and_is_then_named(crew, model):
    with pytest.raises(AgentFailed, match="drops `tools`"):
        await crew.run('{"n": 1}', schema=COUNT)
    assert len(model.requests) == 2
    assert "structured_output" in model.requests[1].last


async def test_an_agent_that_gives_up_is_reported_with_its_failed_submissions(crew):
    with pytest.raises(
        AgentFailed, match=r"did not hand in a valid result.*1 submission failed.*required property"
    ):
        await crew.run(output({}), "I give up.", schema=COUNT)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "boolean"}, False),
        ({"enum": ["a", "b"]}, "b"),
        ({"anyOf": [COUNT, {"type": "null"}]}, {"n": 1}),
        ({**NESTED_LISTS, "$defs": {"n": {"type": "integer"}}}, [1, [2]]),
    ],
)
async def test_a_schema_need_not_describe_an_object(crew, model, schema, value):
    assert await crew.run(output({"value": 0.5}), output({"value": value}), schema=schema) == value
    offered = Draft202012Validator(model.requests[0].schema)
    assert (offered.is_valid({"value": value}), offered.is_valid({"value": 0.5})) == (True, False)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "strnig"}, "does not compile"),
        ({"properties": {"a": {"pattern": "("}}}, "does not compile"),
        ({"properties": {"a": {"$ref": "#/$defs/absent"}}}, "is not within it"),
        (CLOSED, "requires the property 'b'"),
        ({"properties": {"a": False}, "required": ["a"]}, "requires the property 'a'"),
        ({"properties": {"x": {"$ref": "#/$defs/c"}}, "required": ["x"], "$defs": {"c": CLOSED}}, "'b'"),
    ],
)
def test_a_schema_that_nothing_could_satisfy_is_refused(schema, message):
    with pytest.raises(AgentFailed, match=message):
        compile_output_schema(schema)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({**CLOSED, "patternProperties": {"^b": {}}}, {"b": 1}, {}),
        ({"properties": {"optional": CLOSED}}, {}, {"optional": {}}),
        ({"properties": {"pair": {"items": [{"type": "string"}]}}}, {"pair": ["a", 1]}, {"pair": [1]}),
    ],
)
def test_unusual_schemas_that_can_be_satisfied_are_taken(schema, good, bad):
    assert compile_output_schema(schema).parse(good) == good
    with pytest.raises(ValueError, match=r"^\$"):
        compile_output_schema(schema).parse(bad)


async def test_a_reference_to_another_document_is_refused_unread_and_before_any_request(
    crew, model, tmp_path
):
    (other := tmp_path / "schema.json").write_text("{}")
    for address in (other.as_uri(), f"{model.url}/schema.json"):
        with pytest.raises(AgentFailed, match="none is fetched"):
            await crew.run("ok", schema={"properties": {"a": {"$ref": address}}})
    assert not model.requests
