import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.conversation import Conversation, Prompt, Reply, StopReason, ToolCall, ToolResult, ToolSpec
from bot.core.errors import AgentFailed
from bot.models.wires import chat, messages, responses
from tests.fakes.model import call, costing, malformed, refusal, say, status, think, token_limit, turns
from tests.fakes.model_requests import Invalid, read_request, signature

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


def test_a_gateways_pieces_of_reasoning_go_back_whole():
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    pieces = [text | {"text": "Let"}, text | {"text": " me."}, text | {"signature": "s"}]
    pieces += [text | {"text": "Next."}, sealed, sealed]
    reader = chat.ChatReader()
    for piece in pieces:
        reader.add_event({"choices": [{"delta": {"reasoning_details": [piece]}}]})
    reader.add_event({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]})

    sent = chat.build_request("m", Conversation(messages=[Prompt("Go."), reader.build_reply()]), None)[
        "messages"
    ][1]

    assert sent["reasoning_details"] == [text | {"text": "Let me.", "signature": "s"}, *pieces[3:]]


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


async def test_anthropic_caches_the_prefix_and_the_latest_turns(connect, model):
    model.answer = lambda request: call("read_file")
    client, conversation = connect("anthropic:x"), opening()
    for _ in range(4):
        await take_turn(client, conversation)
    body = model.requests[-1].body
    assert "cache_control" in body["system"][-1]
    marked = ["cache_control" in message["content"][-1] for message in body["messages"]]
    assert marked == [False, False, False, False, True, False, True]


def test_openai_stores_nothing_and_agents_of_one_role_share_a_cache_key():
    first, second, other = (
        responses.build_request("x", Conversation(system, TOOLS, [Prompt(prompt)]), None)
        for system, prompt in [("author", "a"), ("author", "b"), ("reviewer", "a")]
    )
    assert first["store"] is False
    assert first["prompt_cache_key"] == second["prompt_cache_key"] != other["prompt_cache_key"]


@given(
    st.lists(
        st.tuples(st.text(), st.lists(st.tuples(st.text(), st.text(), st.text()), max_size=3)), max_size=4
    )
)
def test_any_conversation_makes_a_request_that_the_apis_accept(replies):
    conversation = opening()
    for turn, (text, calls) in enumerate(replies):
        made = tuple(
            ToolCall(f"c{turn}_{n}", name, arguments) for n, (name, arguments, _) in enumerate(calls)
        )
        results = [ToolResult(each.id, result, True) for each, (*_, result) in zip(made, calls, strict=True)]
        conversation.messages += [Reply(text, made), *results, Prompt(text)]
    for wire, module in [("chat", chat), ("responses", responses), ("messages", messages)]:
        assert read_request(wire, module.build_request("x", conversation, None)).turn == len(replies) + 1


@pytest.mark.parametrize(
    ("wire", "module"), [("chat", chat), ("responses", responses), ("messages", messages)]
)
def test_the_scripted_server_refuses_a_call_without_its_result(wire, module):
    conversation = opening()
    conversation.messages += [Reply("", (ToolCall("c", "read_file", "{}"),)), Prompt("Go on.")]
    with pytest.raises(Invalid, match="without a result"):
        read_request(wire, module.build_request("x", conversation, None))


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
