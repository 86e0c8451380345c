import asyncio
import subprocess
import sys

import pytest

from bot.agent.limits import Limits
from bot.agent.policy import Restriction
from bot.agent.roles import Role
from bot.core.data.conversation import Conversation, Effort, Prompt
from bot.core.errors import AgentFailed, Stopped, Waiting
from bot.core.serial import dump_json, load_json
from tests.fakes.model import (
    call,
    context_full,
    costing,
    hang,
    malformed,
    output,
    refusal,
    say,
    token_limit,
)

READ = call("read_file", file_path="a.py")
EDIT = call("edit", file_path="a.py", old_string="one = 1", new_string="one = 11")
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture(params=["openai:scripted", "anthropic:scripted"])
def each_provider(request, crew, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    crew.configure(model=request.param)


async def test_the_calls_of_a_reply_run_in_order_and_the_last_text_is_the_result(crew, model, each_provider):
    assert await crew.run([READ, EDIT, READ], "All done.") == "All done."
    before, _, after = model.requests[1].results
    assert ("one = 1\n" in before, "one = 11\n" in after) == (True, True)
    assert crew.budget.usage.requests == 2


async def test_the_first_request_is_small_and_the_same_wherever_it_runs(crew, model, project, each_provider):
    crew.configure(unsandboxed_shell=True)
    await crew.run("ok")
    await crew.run(output({"n": 1}), schema=COUNT)
    plain, structured = model.requests
    assert len(plain.tools) == 11
    assert plain.size < 5000
    assert structured.tools == [*plain.tools, "structured_output"]
    assert structured.system == plain.system
    assert str(project.root) not in plain.system


def test_heavy_libraries_are_not_imported_with_the_loop():
    probe = "import sys, bot.agent.loop; print({'mcp', 'openai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


async def test_a_calls_effort_wins_over_its_roles(crew, model):
    role = Role("deep", effort=Effort.HIGH)
    await crew.run("ok", role=role)
    await crew.run("ok", role=role, effort=Effort.LOW)
    assert [request.effort for request in model.requests] == ["high", "low"]


async def test_the_configured_turns_are_a_default_that_a_role_can_raise(crew, model):
    crew.configure(max_turns=2)
    with pytest.raises(AgentFailed, match="in 2 turns"):
        await crew.run(READ)
    assert len(model.requests) == 2
    role = Role("patient", limits=Limits(max_turns=4))
    assert await crew.run(READ, READ, "ok", role=role) == "ok"
    with pytest.raises(AgentFailed, match="in 4 turns"):
        await crew.run(READ, role=role, limits=Limits(max_turns=9))


async def test_a_token_limit_too_small_for_the_first_request_contacts_nobody(crew, model):
    with pytest.raises(AgentFailed, match=r"max_tokens \(500\) cannot hold the first request"):
        await crew.run("ok", limits=Limits(max_tokens=500))
    assert not model.requests


async def test_a_request_that_would_pass_the_token_limit_is_not_sent(crew, model):
    with pytest.raises(AgentFailed, match="after the 4,800 used"):
        await crew.run(costing(2000, 400, READ), limits=Limits(max_tokens=5000))
    assert len(model.requests) == 2


async def test_a_call_past_the_tool_limit_does_not_run(crew, project):
    limits = Limits(max_tool_calls=2)
    assert await crew.run(READ, [READ, output({"n": 1})], schema=COUNT, limits=limits) == {"n": 1}
    with pytest.raises(AgentFailed, match="more than 2 tool calls"):
        await crew.run(READ, [READ, EDIT], limits=limits)
    assert project.git("status", "--short") == ""


async def test_the_time_limit_ends_a_request_in_flight(crew):
    crew.configure(agent_seconds=0.1)
    with pytest.raises(AgentFailed, match=r"0\.1 s ran out during a request"):
        await crew.run(hang())


async def test_waiting_for_a_person_or_for_checks_is_not_the_agents_time(crew):
    async def permit(_):
        return await asyncio.sleep(1.5, True)

    async def accept(value):
        return await asyncio.sleep(1.5, "again") if value["n"] == 1 else None

    await crew.run("Loads the provider's library, which is slow.")
    options = {"schema": COUNT, "limits": Limits(max_wall_time_ms=1500), "accept": accept, "permit": permit}
    answers = [READ, output({"n": 1})], output({"n": 2})
    assert await crew.run(*answers, restrictions=(Restriction(ask=("read_file",)),), **options) == {"n": 2}


async def test_a_stall_is_retried_with_the_conversation_kept(crew, model):
    second = iter([hang(), say("ok")])
    assert await crew.run(EDIT, lambda _: next(second), stall_seconds=0.5) == "ok"
    assert [request.turn for request in model.requests[-2:]] == [2, 2]


async def test_the_third_stall_fails_the_agent(crew):
    with pytest.raises(AgentFailed, match="stalled in all 3 attempts"):
        await crew.run(hang(), stall_seconds=0.05)


async def test_a_spent_budget_stops_before_a_request_and_a_resume_repeats_nothing(crew, model):
    crew.budget.requests = 1
    with pytest.raises(Stopped):
        await crew.run(EDIT, "done")
    crew.budget.requests = 5
    assert await crew.run(conversation=load_json(dump_json(crew.conversation), Conversation)) == "done"
    assert await crew.run(conversation=crew.conversation) == "done"
    assert [request.results for request in model.requests] == [[], ["Edited a.py."]]


async def test_a_wait_for_permission_resumes_at_the_very_call(crew, model, project):
    async def nobody_is_there(_):
        raise Waiting("permission")

    async def allow(asked):
        return asked.name == "delete_file"

    asks = (Restriction(ask=("write_file",)),)
    reply = [EDIT, call("delete_file", file_path="src/b.py"), call("write_file", file_path="c", content="")]
    with pytest.raises(Waiting):
        await crew.run(reply, "done", restrictions=asks, permit=nobody_is_there)
    assert project.git("status", "--short") == " M a.py"
    assert await crew.run(conversation=crew.conversation, restrictions=asks, permit=allow) == "done"
    assert project.git("status", "--short") == " M a.py\n D src/b.py"
    assert (project.root / "a.py").read_text().startswith("one = 11\n")
    assert [request.turn for request in model.requests] == [1, 2]
    assert "permission" in model.requests[1].results[2]


async def test_a_message_added_to_a_finished_conversation_is_answered(crew):
    await crew.run(output({"n": 1}), output({"n": 2}), schema=COUNT)
    assert await crew.run(conversation=crew.conversation, schema=COUNT) == {"n": 1}
    crew.conversation.messages.append(Prompt("Count again."))
    assert await crew.run(conversation=crew.conversation, schema=COUNT) == {"n": 2}


async def test_bad_arguments_go_back_to_the_model(crew):
    calls = malformed("edit"), malformed("edit", "[]"), call("read_file"), call("read_fil", file_path="a.py")
    cut, listed, missing, unknown = await crew.results(*calls)
    assert "not a JSON object" in cut
    assert "not a JSON object" in listed
    assert "file_path" in missing
    assert "no tool 'read_fil'. Your tools: read_file," in unknown


async def test_the_calls_of_a_cut_reply_never_run(crew, model, project, each_provider):
    assert await crew.run(token_limit(EDIT), token_limit("half an ans"), "whole") == "whole"
    assert project.git("status", "--short") == ""
    assert all("cut off" in request.last for request in model.requests[1:])


@pytest.mark.parametrize(
    ("answer", "message", "requests"),
    [
        (token_limit(), "3 replies were cut off", 3),
        (refusal("No."), "refused: No.", 1),
        (say(" "), "empty twice", 2),
        (context_full(), "context window", 1),
    ],
)
async def test_a_model_that_gives_no_answer_fails_the_agent(crew, model, answer, message, requests):
    with pytest.raises(AgentFailed, match=message):
        await crew.run(answer)
    assert len(model.requests) == requests


async def test_one_empty_reply_is_forgiven(crew, model, each_provider):
    answers = iter([say(""), say("here")])
    assert await crew.run(lambda _: next(answers)) == "here"
    assert "empty" in model.requests[1].last


async def test_a_full_context_drops_old_tool_output_and_keeps_the_newest(crew, model, project):
    project.write({"old.txt": "old\n" * 200, "new.txt": "new\n" * 200})
    reads = [call("read_file", file_path=name) for name in ("old.txt", "new.txt")]
    assert await crew.run(*reads, lambda r: context_full() if "1\told" in r.text else "fits") == "fits"
    assert "1\tnew" in model.requests[-1].text
    model.requests.clear()
    with pytest.raises(AgentFailed, match="context window"):
        await crew.run(*reads, context_full())
    assert len(model.requests) == 4
