import pytest

from bot.agent.repetition import ALREADY_SHOWN, WARNING
from bot.core.data.conversation import Conversation
from bot.core.errors import AgentFailed, Stopped
from bot.core.serial import dump_json, load_json
from tests.fakes.model import call, context_full, malformed, output, turns

LONG = "".join(f"value_{number} = {number}\n" for number in range(400))
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def read(path="a.py", **more):
    return call("read_file", file_path=path, **more)


def edit(old, new, path="a.py"):
    return call("edit", file_path=path, old_string=old, new_string=new)


def shell(command):
    return call("run_shell_command", command=command)


@pytest.fixture(autouse=True)
def files(crew, project):
    crew.configure(unsandboxed_shell=True)
    project.commit({"long.py": LONG, **{f"copy{number}.py": LONG for number in range(10)}})


CIRCLES = {
    "the same call": (lambda n: read(), 4),
    "a cycle": (lambda n: [read(), read("src/b.py"), call("list_directory")][n % 3], 6),
    "another spelling of a path": (lambda n: read("./" * n + "long.py"), 4),
    "another limit": (lambda n: read("long.py", limit=1000 + n), 4),
    "one line more": (lambda n: read("long.py", limit=300 + n), 4),
    "another limit on a short file": (lambda n: read(limit=10 + n), 9),
    "searches that find nothing": (lambda n: call("grep_search", pattern=f"absent{n}"), 9),
    "files that do not exist": (lambda n: read(f"absent{n}.py"), 8),
    "an edit and its undoing": (lambda n: edit("one", "uno") if n % 2 else edit("uno", "one"), 5),
    "one file written over and over": (lambda n: call("write_file", file_path="c.py", content=f"{n}"), 9),
    "a result behind a failing edit": (lambda n: [edit("absent", "x"), output({"n": 1})], 5),
    "a tool that it lacks": (lambda n: call("browse"), 4),
    "malformed arguments": (lambda n: malformed("read_file"), 4),
    "a command that prints its time": (lambda n: shell("echo failed in $(date +%S.%N)s"), 4),
    "prose between the calls": (lambda n: read() if n % 2 else "Let me see.", 7),
}


@pytest.mark.parametrize("name", CIRCLES)
async def test_an_agent_that_goes_in_circles_ends_within_a_few_turns(crew, model, name):
    answer, most = CIRCLES[name]
    with pytest.raises(AgentFailed, match="went in circles"):
        await crew.run(lambda request: answer(request.turn), schema=COUNT)
    assert len(model.requests) <= most


HEALTHY = {
    "reads after each edit": [
        step for n in range(6) for step in (edit(f"_{n} =", f"_{n}x =", "long.py"), read("long.py"))
    ],
    "runs a test twice after each edit": [
        step for n in range(3) for step in (edit(f"_{n} =", f"_{n}x =", "long.py"), *[shell("false")] * 2)
    ],
    "pages through a file": [read("long.py", offset=20 * n, limit=20) for n in range(12)],
    "looks again at parts of a file": [read("long.py"), *(read("long.py", limit=n) for n in range(1, 6))],
    "reads files that are alike": [read(f"copy{n}.py") for n in range(10)],
    "narrows a search": [call("grep_search", pattern=f"value_[0-{n}]. ", path="long.py") for n in (9, 8, 7)]
    + [call("grep_search", pattern=f"value_1[0-{n}]. |value_.. ", path="long.py") for n in (9, 8, 7, 6, 5)],
    "reads a file that a command changed and changed back": [
        step
        for swap in ("s/value_7 /seven /", "s/seven /value_7 /")
        for step in (read("long.py"), shell(f"sed -i.old '{swap}' long.py"))
    ]
    + [read("long.py")],
    "tries several searches": [call("grep_search", pattern=f"absent{n}") for n in range(7)],
    "runs silent commands": [shell(f"touch made{n}") for n in range(9)],
}


@pytest.mark.parametrize("name", HEALTHY)
async def test_a_healthy_agent_finishes_and_gets_every_result(crew, model, name):
    assert await crew.run(*HEALTHY[name], "done") == "done"
    assert ALREADY_SHOWN not in model.requests[-1].text


async def test_a_long_result_is_sent_once_and_an_agent_that_heeds_the_warning_goes_on(crew, model):
    again = read("long.py")
    assert await crew.run(again, again, again, read(), "done") == "done"
    first, second, third, fourth = (request.last for request in model.requests[1:])
    assert "value_399" in first and (second, third) == (ALREADY_SHOWN, ALREADY_SHOWN + WARNING)
    assert WARNING not in fourth


async def test_what_was_dropped_from_a_full_context_can_be_read_again(crew, model):
    script = turns(read("long.py"), read(), read("long.py"), "done")
    model.answer = lambda request: context_full() if len(model.requests) == 3 else script(request)
    await crew.run()
    assert "value_399" in model.requests[-1].last


async def test_a_resume_does_not_renew_the_turns_of_an_agent_in_circles(crew, model):
    crew.budget.requests = 3
    with pytest.raises(Stopped):
        await crew.run(read())
    crew.budget.requests = 100
    with pytest.raises(AgentFailed, match="went in circles"):
        await crew.run(conversation=load_json(dump_json(crew.conversation), Conversation))
    assert len(model.requests) == 4
