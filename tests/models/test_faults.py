import asyncio
import random
import socket
import threading
import time
from email.utils import formatdate
from functools import partial

import pytest

from bot.agent.limits import AgentClock, Limits
from bot.core.data.conversation import Conversation, Prompt, Reply
from bot.core.data.usage import Usage
from bot.core.errors import AgentFailed, Stopped
from bot.models.client import ATTEMPTS
from bot.models.errors import ContextFull, ErrorKind, Stalled, classify_error
from tests.fakes.model import (
    call,
    context_full,
    costing,
    cut,
    delay,
    disconnect,
    drip,
    hang,
    quota_exhausted,
    status,
    stream_error,
    too_much_in_flight,
)

PASSING = [
    status(429),
    status(429, retry_after_ms=1),
    status(500),
    status(503),
    status(529),
    disconnect(),
    cut(),
    cut(call("delete_file", file_path="a.py"), cleanly=True),
    stream_error(),
]


def in_order(*answers):
    waiting = list(answers)
    return lambda request: waiting.pop(0) if waiting else "whole"


async def test_passing_faults_are_retried_and_a_cut_reply_is_never_taken(client, model):
    model.answer = in_order(*PASSING)
    reply = await client.ask()
    assert (reply.text, reply.calls, len(model.requests)) == ("whole", (), len(PASSING) + 1)


@pytest.mark.parametrize("event", [b"data: {not json\n\n", b'data: {"choices": [7]}\n\n'])
async def test_a_malformed_stream_is_retried(connect, model, event):
    model.rewrite = lambda events: [event, *events] if len(model.requests) == 1 else events
    assert (await connect().ask()).text == "ok"
    assert len(model.requests) == 2


async def test_every_request_is_answered_when_a_fifth_of_them_fail(connect, model):
    chance = random.Random(1)
    model.answer = lambda request: chance.choice(PASSING) if chance.random() < 0.2 else request.prompt
    client = connect()

    async def agent(number):
        return [(await client.ask(f"{number}.{turn}")).text for turn in range(64)]

    answers = await asyncio.gather(*map(agent, range(16)))
    assert answers == [[f"{number}.{turn}" for turn in range(64)] for number in range(16)]


async def test_retry_after_holds_every_request_and_is_no_stall(connect, model):
    arrivals = []
    answer = in_order(status(429, retry_after=0.6))
    model.answer = lambda request: arrivals.append(time.monotonic()) or answer(request)
    client = connect()
    limited = asyncio.create_task(client.ask(stall_seconds=0.5))
    while not arrivals:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    await asyncio.gather(limited, client.ask())
    assert min(arrivals[1:]) >= arrivals[0] + 0.6


async def test_a_rate_limit_narrows_the_fleet_and_replies_widen_it_again(connect, model):
    client = connect()
    model.answer = in_order(status(429))
    await client.ask()
    model.answer = lambda request: time.sleep(0.01) or "ok"
    await asyncio.gather(*(client.ask() for _ in range(4)))
    assert model.peak <= 2

    model.answer = lambda request: "ok"
    await asyncio.gather(*(client.ask() for _ in range(64)))
    together = threading.Barrier(16, timeout=20)
    model.answer = lambda request: str(together.wait())
    await asyncio.gather(*(client.ask() for _ in range(16)))
    assert model.peak == 16


@pytest.mark.parametrize(
    ("answer", "advice", "attempts"),
    [
        (quota_exhausted(), "quota is spent", 1),
        (status(404), "model's name", 1),
        (status(429, retry_after=3600), "wait of 3600 s", 1),
        (status(400, "To use function tools, use /v1/responses"), "openai-responses:scripted", 1),
        (status(429), "too busy", ATTEMPTS),
        (status(502), "still down", ATTEMPTS),
    ],
)
async def test_a_fault_that_all_would_meet_stops_the_run_once(client, model, answer, advice, attempts):
    model.answer = lambda request: answer
    for _ in range(3):
        with pytest.raises(Stopped, match=advice):
            await client.ask()
    assert len(model.requests) == attempts


async def test_a_bad_key_stops_the_run_and_is_not_shown(client, model, monkeypatch):
    monkeypatch.setenv(f"{client.name.provider.name.upper()}_API_KEY", "the-wrong-key")
    model.key = "the-right-key"
    with pytest.raises(Stopped, match=r"HTTP 401.*_API_KEY") as stopped:
        await client.ask()
    assert "the-wrong-key" not in str(stopped.value)
    assert stopped.value.__context__ is None


async def test_a_stop_wakes_requests_that_are_backing_off(connect, model):
    model.answer = in_order(status(500), quota_exhausted())
    client = connect(retry_seconds=3600)
    errors = await asyncio.wait_for(asyncio.gather(client.ask(), client.ask(), return_exceptions=True), 30)
    assert [type(error) for error in errors] == [Stopped, Stopped]


async def test_a_server_that_is_not_running_stops_the_run(connect):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        client = connect(base_url=f"http://user:hunter2@127.0.0.1:{unlistening.getsockname()[1]}/v1")
        with pytest.raises(Stopped, match="server is running") as stopped:
            await client.ask()
    assert "hunter2" not in str(stopped.value)


async def test_a_url_that_serves_something_else_stops_the_run(connect, model):
    model.answer = lambda request: status(200)
    with pytest.raises(Stopped, match="not a model's stream"):
        await connect().ask()


async def test_a_requests_own_fault_fails_only_its_agent(client, model):
    model.answer = in_order(context_full(), status(400, "Bad schema"), status(404))
    with pytest.raises(ContextFull):
        await client.ask()
    with pytest.raises(AgentFailed, match="Bad schema"):
        await client.ask()
    with pytest.raises(AgentFailed, match="misspelt"):
        await client.ask(model="misspelt")
    assert (await client.ask()).text == "whole"


async def test_a_request_that_always_fails_while_others_are_answered_fails_only_its_agent(connect, model):
    model.answer = lambda request: status(500) if request.prompt == "poison" else "ok"
    client = connect()
    poisoned = asyncio.create_task(client.ask("poison"))
    while not poisoned.done():
        await client.ask()
    assert isinstance(poisoned.exception(), AgentFailed)


async def test_a_reply_begun_before_an_outage_does_not_hide_it(connect, model):
    def answer(request):
        if request.prompt == "early":
            late.wait(20)
            return "ok"
        if len(model.requests) < ATTEMPTS:
            return status(500)
        late.set()
        return delay(0.05, status(500))

    late, model.answer, client = threading.Event(), answer, connect()
    early = asyncio.create_task(client.ask("early"))
    with pytest.raises(Stopped, match="still down"):
        await client.ask()
    assert (await early).text == "ok"


@pytest.mark.parametrize("answer", [hang(), hang(after="the start")])
async def test_silence_is_a_stall(client, model, answer):
    await client.ask()
    model.answer = lambda request: answer
    with pytest.raises(Stalled):
        await client.ask(stall_seconds=0.05)


async def test_a_slow_reply_that_makes_progress_is_no_stall(connect, model):
    model.answer = lambda request: drip(0.05, [call("a", n=n) for n in range(4)])
    assert len((await connect().ask(stall_seconds=0.6)).calls) == 4


async def test_a_cancelled_request_gives_up_its_place(connect, model):
    model.answer = in_order(status(429), hang())
    client = connect()
    hanging = asyncio.create_task(client.ask())
    while len(model.requests) < 2:
        await asyncio.sleep(0.01)
    hanging.cancel()
    assert (await asyncio.wait_for(client.ask(), 30)).text == "whole"


@pytest.mark.parametrize(
    ("code", "body", "cause"),
    [
        (400, {"error": {"message": "the request exceeds the available context size"}}, ErrorKind.CONTEXT),
        (429, {"message": "Request too large for gpt-4o", "code": "rate_limit_exceeded"}, ErrorKind.CONTEXT),
        (
            400,
            {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}},
            ErrorKind.CONTEXT,
        ),
        (400, {"error": "gemma:2b does not support tools"}, ErrorKind.MODEL),
        (
            422,
            {"detail": [{"msg": "Field required", "input": "raise authentication_error"}]},
            ErrorKind.REQUEST,
        ),
        (None, {"code": "invalid_prompt", "message": "Flagged."}, ErrorKind.REQUEST),
        (502, "<html>Bad Gateway</html>", ErrorKind.TRANSIENT),
    ],
)
def test_errors_are_sorted_by_what_they_say(code, body, cause):
    assert classify_error(body, code).kind is cause


def test_retry_after_may_be_a_date_or_nonsense():
    assert (
        60
        < classify_error("", 429, {"retry-after": formatdate(time.time() + 100, usegmt=True)}).retry_after
        <= 100
    )
    assert classify_error("", 429, {"retry-after": "soon"}).retry_after == 0


async def test_keep_alives_are_no_silence(client, model):
    await client.ask()
    model.answer = lambda request: drip(0.05)
    model.rewrite = lambda events: [b": still thinking\n\n"] * 14 + [b"".join(events)]
    assert (await client.ask(stall_seconds=0.5)).text == "ok"


async def test_waiting_for_a_servers_only_slot_is_neither_silence_nor_the_agents_time(connect, model):
    def answer(request):
        with slot:
            time.sleep(0.1)
        return "ok"

    slot, client = threading.Lock(), connect()
    await client.ask()
    model.answer = answer
    clocks = [AgentClock(Limits(max_wall_time_ms=700), 0) for _ in range(12)]
    await asyncio.gather(*(client.ask(stall_seconds=0.7, timed=partial(c.measure, "it")) for c in clocks))


async def test_a_flex_request_may_wait_long_for_its_reply_to_begin_but_not_within_it(connect, model):
    model.answer = in_order(delay(0.3), hang(after="the start"))
    client, clock = connect(flex=True), AgentClock(Limits(max_wall_time_ms=200), 0)
    assert (await client.ask(stall_seconds=0.2, timed=partial(clock.measure, "it"))).text == "ok"
    with pytest.raises(Stalled):
        await client.ask(stall_seconds=0.05)


async def test_too_much_in_flight_is_a_pause_and_no_credit_is_a_stop(connect, model):
    model.answer = in_order(too_much_in_flight(), "ok", status(402, "Insufficient credits"))
    client = connect("openrouter:maker/x")
    assert (await client.ask()).text == "ok"
    with pytest.raises(Stopped, match="quota is spent"):
        await client.ask()


async def test_a_server_that_drops_much_of_the_prompt_stops_the_run(connect, model):
    model.window, client = 4096, connect()
    await client.ask(" " * 100_000 + "a word " * 1000)
    with pytest.raises(Stopped, match=r"only 4,096 tokens .* 6,000 words.*OLLAMA_CONTEXT_LENGTH"):
        await client.ask("a word " * 3000)


@pytest.mark.parametrize("window", [4096, 2050])
async def test_a_small_cut_by_ollama_is_told_from_a_prompt_that_just_fits(connect, model, window):
    client = connect("ollama:x")
    model.answer = in_order(costing(window, 1), costing(window + 20, 1))
    assert (await client.ask()).text == "ok"
    model.window = window
    with pytest.raises(Stopped, match=f"only {window:,} tokens of a longer prompt"):
        await client.ask("averylongidentifier " * 1000)


async def test_ollama_dropping_the_task_from_a_later_turn_stops_the_run(connect, model):
    model.answer = lambda request: costing(1500, 1)
    messages = [Prompt("The task."), Reply("Well.", usage=Usage(1, 3000)), Prompt("Go on.")]
    with pytest.raises(Stopped, match="the task alone has 3,000"):
        await connect("ollama:x").ask(Conversation(messages=messages))
