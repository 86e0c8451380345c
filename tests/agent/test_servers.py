import asyncio
import json
import os
import sys

import pytest

from bot.agent.limits import Limits
from bot.agent.policy import Restriction
from bot.core.errors import AgentFailed, Stopped
from bot.core.settings.config import McpServer
from tests.fakes import mcp_server
from tests.fakes.model import call


@pytest.fixture
def notes(crew, tmp_path):
    """Configures the server `notes`, and gives a function that lists the processes started for it."""
    starts = tmp_path / "starts"
    starts.touch()

    def notes(*flags, **settings):
        server = McpServer(sys.executable, ("-I", mcp_server.__file__, str(starts), *flags), **settings)
        crew.configure(mcp_servers={"notes": server})
        return lambda: [int(pid) for pid in starts.read_text().split()]

    return notes


def offered(request):
    return [name.removeprefix("mcp__notes__") for name in request.tools if name.startswith("mcp__")]


def assert_ended(pid):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_server_starts_once_serves_every_agent_and_ends_with_the_run(crew, model, notes):
    started = notes()
    calls = [call("mcp__notes__lookup", key="a"), call("mcp__notes__odd_name"), call("mcp__notes__fail")]
    await asyncio.gather(*(crew.run(calls, "done") for _ in range(3)))
    assert offered(model.requests[0]) == [
        "crash",
        "environment",
        "fail",
        "hang",
        "lookup",
        "odd_name",
        "store",
    ]
    assert model.requests[-1].results == ['["lookup", {"key": "a"}]', '["odd.name", {}]', '["fail", {}]']
    assert [message.failed for message in crew.conversation.messages[2:5]] == [False, False, True]
    await crew.agents.close()
    (pid,) = started()
    assert_ended(pid)


async def test_a_server_that_no_agent_may_use_is_not_started(crew, notes):
    started = notes()
    await crew.run("ok", restrictions=(Restriction(deny=("mcp__notes",)),))
    await crew.run("ok", role="Explore")
    assert started() == []


async def test_a_denied_tool_is_absent_and_refused_under_either_of_its_names(crew, model, notes):
    notes()
    deny = Restriction(deny=("mcp__notes__store", "mcp__notes__odd.name"))
    (result,) = await crew.results(call("mcp__notes__store"), restrictions=(deny,))
    assert offered(model.requests[0]) == ["crash", "environment", "fail", "hang", "lookup"]
    assert "You have no tool" in result


async def test_a_reviewer_gets_what_the_user_lists_as_read_only_whatever_the_server_hints(crew, model, notes):
    notes(read_only=("lookup",))
    await crew.run("ok", role="Explore")
    assert offered(model.requests[0]) == ["lookup"]


async def test_a_server_gets_only_the_secrets_handed_over_by_name(crew, notes, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ours-0123456789")
    monkeypatch.setenv("NOTES_TOKEN", "theirs-0123456789")
    notes(env={"LOGIN": "user:$NOTES_TOKEN", "MODE": "quiet"})
    (result,) = await crew.results(call("mcp__notes__environment"))
    environment = json.loads(result)
    assert (environment["LOGIN"], environment["MODE"]) == ("user:[redacted]", "quiet")
    assert not {"GITHUB_TOKEN", "NOTES_TOKEN"} & set(environment)


@pytest.mark.parametrize(
    ("server", "message"),
    [
        (McpServer("./absent-program"), "No such file"),
        (McpServer("sh", ("-c", "echo no licence >&2")), "It wrote:\nno licence"),
        (McpServer("sh", env={"KEY": "$NEVER_SET"}), "NEVER_SET is not set"),
        (McpServer(), "either a command or a url"),
    ],
)
async def test_a_server_that_cannot_start_stops_the_run_before_a_request(crew, model, server, message):
    crew.configure(mcp_servers={"notes": server})
    with pytest.raises(Stopped, match=f"(?s)MCP server 'notes' did not start.*{message}"):
        await crew.run("ok")
    assert not model.requests


async def test_a_server_that_never_answers_is_given_up_and_ended(crew, notes):
    started = notes("--silent")
    crew.configure(stall_seconds=0.3)
    with pytest.raises(Stopped, match=r"did not start: no answer in 0\.3 s"):
        await crew.run("ok")
    assert_ended(*started())


async def test_a_server_that_dies_stops_the_run_with_its_last_words(crew, notes):
    notes()
    with pytest.raises(Stopped, match=r"(?s)'notes' was lost.*the disk is gone"):
        await crew.run(call("mcp__notes__crash"))
    with pytest.raises(Stopped, match="'notes' was lost"):
        await crew.run(call("mcp__notes__lookup"))


async def test_a_call_that_hangs_fails_its_own_agent_only(crew, notes):
    notes()
    await crew.run("Loads the provider's library, which is slow.")
    with pytest.raises(AgentFailed, match="ran out during mcp__notes__hang"):
        await crew.run(call("mcp__notes__hang"), limits=Limits(max_wall_time_ms=1000))
    assert await crew.results(call("mcp__notes__lookup")) == ['["lookup", {}]']


async def test_a_server_over_http_gets_its_headers_and_its_loss_stops_the_run(crew, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "over-http-0123")
    with mcp_server.serving_http("over-http-0123") as url:
        crew.configure(
            mcp_servers={"web": McpServer(url=url, headers={"Authorization": "Bearer $NOTES_TOKEN"})}
        )
        assert await crew.results(call("mcp__web__lookup", key=1)) == ['["lookup", {"key": 1}]']
    with pytest.raises(Stopped, match="'web' was lost"):
        await crew.run(call("mcp__web__lookup"))


async def test_a_server_that_refuses_the_headers_is_reported_with_its_status(crew):
    with mcp_server.serving_http("right") as url:
        crew.configure(mcp_servers={"web": McpServer(url=url, headers={"Authorization": "Bearer wrong"})})
        with pytest.raises(Stopped, match=r"'web' did not start.*401"):
            await crew.run("ok")
