import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.core.data.conversation import Conversation, Prompt, Reply, StopReason, ToolCall, ToolResult, ToolSpec
from bot.core.errors import AgentFailed
from tests.fakes.model import call, costing, malformed, refusal, say, status, think, token_limit, turns
from tests.fakes.model_script import signature

TOOLS = [ToolSpec("read_file", "Reads.", {"type": "object", "properties": {"file_path": {"type": "string"}}})]


def opening():
    return Conversation("Be brief.", TOOLS, [Prompt("Read two files.")])


async def take_turn(client, conversation):
    """Goes through JSON, as a resumed conversation does."""
    reply = msgspec.json.decode(msgspec.json.encode(await client.ask(conversation)), type=Reply)
    results = [ToolResult(made.id, f"result {n}") for n, made in enumerate(reply.calls)]
    conversation.messages += [reply, *(results or [Prompt("Go on.")])]
    return reply


async def test_tool_calls_and_their_results_make_the_round_trip(client, model):
    model.answer = turns([say("Naïve 🙂"), call("read_file", file_path="é.py"), call("read_file")], "Done.")
    conversation = opening()
    first, second = await take_turn(client, conversation), await take_turn(client, conversation)
    assert (first.text, first.ending, second.text) == ("Naïve 🙂", StopReason.COMPLETE, "Done.")
    assert [json.loads(made.arguments) for made in first.calls] == [{"file_path": "é.py"}, {}]
    request = model.requests[1]
    assert (request.system, request.prompt, request.tools) == ("Be brief.", "Read two files.", ["read_file"])
    assert (request.turn, request.results) == (2, ["result 0", "result 1"])


async def test_reasoning_goes_back_untouched(client, model):
    model.answer = turns([think("Let me see."), call("read_file")], "Done.")
    conversation = opening()
    assert (await take_turn(client, conversation)).text == ""
    await take_turn(client, conversation)
    request = model.requests[1]
    proof = {"chat": "Let me see.", "responses": '"encrypted_content":', "messages": signature("Let me see.")}
    assert proof[request.wire] in json.dumps(request.body)


async def test_a_gateways_pieces_of_reasoning_go_back_whole(connect, model):
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    pieces = [text | {"text": "Let"}, text | {"text": " me."}, text | {"signature": "s"}]
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    chunks = [head | {"choices": [{"index": 0, "delta": {"reasoning_details": [each]}}]} for each in pieces]
    model.rewrite = lambda events: [*(f"data: {json.dumps(each)}\n\n".encode() for each in chunks), *events]
    client, conversation = connect("openrouter:anthropic/claude-sonnet-4.6"), opening()
    for _ in range(2):
        await take_turn(client, conversation)
    (sent,) = model.requests[1].body["messages"][-2]["reasoning_details"]
    assert sent.items() >= (text | {"text": "Let me.", "signature": "s"}).items()


STORED_BY_0_1 = {
    "anthropic": [
        {"type": "thinking", "thinking": "Hm.", "signature": signature("Hm.")},
        {"type": "tool_use", "id": "c1", "name": "read_file", "input": {}},
    ],
    "openai-responses": [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature("rs_1")},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "read_file", "arguments": "{}"},
    ],
    "openai": [{"reasoning_content": "Hm."}, {"extra_content": {"google": {"thought_signature": "signed"}}}],
}


async def test_reasoning_that_the_first_release_stored_goes_back(client, model, provider):
    wire = {"anthropic": "messages", "openai-responses": "responses", "openai": "chat"}[provider]
    opaque = {"wire": wire, "parts": STORED_BY_0_1[provider], "calls": ["c1"]}
    conversation = opening()
    conversation.messages += [Reply("", (ToolCall("c1", "read_file", "{}"),), opaque=(opaque,))]
    conversation.messages += [ToolResult("c1", "text")]
    await client.ask(conversation)
    proofs = {
        "messages": [signature("Hm.")],
        "responses": [signature("rs_1"), "fc_1"],
        "chat": ["Hm.", "signed"],
    }
    assert all(proof in json.dumps(model.requests[0].body) for proof in proofs[wire])
    assert model.requests[0].results == ["text"]


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block."),
        ("openai-responses", "The encrypted content for item rs_1 could not be verified."),
    ],
)
async def test_a_conversation_goes_on_without_reasoning_that_is_refused(client, model, refusal):
    model.answer = lambda request: [think("Let me see."), call("read_file")]
    conversation = opening()
    await take_turn(client, conversation)

    def strict(request):
        signed = any(word in json.dumps(request.body) for word in ('"signature":', '"encrypted_content":'))
        return status(400, refusal) if signed else "Done."

    model.answer = strict
    assert (await client.ask(conversation)).text == "Done."
    assert (len(model.requests), len(model.requests[-1].results)) == (3, 1)

    model.answer = lambda request: status(400, refusal)
    with pytest.raises(AgentFailed, match="HTTP 400"):
        await client.ask(conversation)
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (token_limit(), StopReason.TOKEN_LIMIT),
        (token_limit(think("Still thinking")), StopReason.TOKEN_LIMIT),
        (token_limit([think("So"), malformed("read_file")]), StopReason.TOKEN_LIMIT),
        (refusal(), StopReason.REFUSAL),
        (say(""), StopReason.COMPLETE),
        (call("made.up tool"), StopReason.COMPLETE),
    ],
)
async def test_an_odd_reply_is_reported_and_the_conversation_can_go_on(client, model, answer, ending):
    model.answer = turns(answer, "Done.")
    conversation = opening()
    reply = await take_turn(client, conversation)
    assert (reply.ending, reply.text) == (ending, answer.text)
    assert [made.arguments for made in reply.calls] == [made.arguments for made in answer.calls]
    assert (await take_turn(client, conversation)).text == "Done."


async def test_input_tokens_include_the_cached_ones(client, model):
    model.answer = lambda request: costing(1000, 50, cached=900)
    usage = (await client.ask()).usage
    assert (usage.requests, usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (
        1,
        1000,
        900,
        50,
    )


async def test_half_a_surrogate_pair_in_a_prompt_is_sent_as_a_mark(connect, model):
    await connect().ask("cut \ud83d")
    assert model.requests[0].prompt == "cut ?"


async def test_openai_stores_nothing_and_agents_of_one_role_share_a_cache_key(connect, model):
    client = connect("openai-responses:x")
    for system, prompt in [("author ", "a"), ("author ", "b"), ("reviewer ", "a")]:
        await client.ask(Conversation(system * 500, TOOLS, [Prompt(prompt)]))
    first, second, other = (request.body for request in model.requests)
    assert first["store"] is False
    assert first["prompt_cache_key"] == second["prompt_cache_key"] != other["prompt_cache_key"]


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    replies=st.lists(
        st.tuples(st.text(), st.lists(st.tuples(st.text(), st.text(), st.text()), max_size=3)), max_size=4
    )
)
async def test_any_conversation_makes_a_request_that_the_apis_accept(client, model, replies):
    conversation = opening()
    for turn, (text, calls) in enumerate(replies):
        made = tuple(
            ToolCall(f"c{turn}_{n}", name, arguments) for n, (name, arguments, _) in enumerate(calls)
        )
        results = [ToolResult(each.id, result, True) for each, (*_, result) in zip(made, calls, strict=True)]
        conversation.messages += [Reply(text, made), *results, Prompt(text)]
    await client.ask(conversation)
    assert model.requests[-1].turn == len(replies) + 1


async def test_reasoning_that_only_the_total_shows_is_counted(connect, model):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 405}
    usage["completion_tokens_details"] = {"reasoning_tokens": 300}
    model.rewrite = lambda events: [*events[:-2], f"data: {json.dumps({'usage': usage})}\n\n".encode()]
    assert (await connect("xai:grok-4").ask()).usage.output_tokens == 305


async def test_deepseek_gets_its_reasoning_field_back_even_when_empty(connect, model):
    model.answer = turns(call("read_file"), "Done.")
    client, conversation = connect("deepseek:deepseek-reasoner"), opening()
    assert [(await take_turn(client, conversation)).text for _ in range(2)] == ["", "Done."]


def piece(arguments, name=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([piece('{"n":', "a"), piece("1}"), piece('{"n":2}', "a")], id="no ids or indexes"),
        pytest.param([piece({"n": n}, "a", index=0, id=f"i{n}") for n in (1, 2)], id="one index, objects"),
        pytest.param([piece(f'{{"n":{n + 1}}}', "a", index=n, id="same") for n in (0, 1)], id="one id"),
        pytest.param(
            [
                piece(text, "a", index=int(n), id=n)
                for n, text in ["0{", "1{", ("0", '"n":1}'), ("1", '"n":2}')]
            ],
            id="interleaved, with the name repeated",
        ),
    ],
)
async def test_local_servers_that_omit_usage_ids_or_indexes_work(connect, model, pieces):
    choices = [*({"delta": {"tool_calls": [each]}} for each in pieces), {"finish_reason": "stop"}]
    model.rewrite = lambda events: [f"data: {json.dumps({'choices': [c]})}\n\n".encode() for c in choices]
    client, conversation = connect(), opening()
    for _ in range(3):
        reply = await take_turn(client, conversation)
        assert [(made.name, json.loads(made.arguments)) for made in reply.calls] == [
            ("a", {"n": n}) for n in (1, 2)
        ]
        assert reply.usage.input_tokens == model.requests[-1].size // 4
        assert reply.usage.output_tokens > 0
