from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.agent.limits import Limits
from bot.agent.policy import Restriction, list_mcp_tool_names, resolve_policy
from bot.agent.roles import Role
from bot.agent.setup import SetupBuilder
from bot.agent.tools.names import normalize_tool_name
from bot.core.errors import AgentFailed, Refused
from bot.core.library import BUILT_IN, Library
from bot.core.settings.config import Config, McpServer, Policy
from tests.fakes.model import call

READERS = ["read_file", "list_directory", "glob", "grep_search", "git_history", "read_symbol"]
WRITERS = ["edit", "write_file", "move_file", "delete_file"]
SHELL = "run_shell_command"
READ_ONLY = Restriction(read_only=True)
SERVERS = {"db": McpServer("db", read_only=("query",)), "db2": McpServer("db2")}


def brief(*restrictions, role=None, schema=None, sandboxed=True, limits=None, **settings):
    machine = SimpleNamespace(sandboxed=sandboxed)
    setups = SetupBuilder(Config(**settings), machine, Library(BUILT_IN))
    return setups.build("Do it.", role or Role("plain"), schema, restrictions, limits)


def tools(*restrictions, **options):
    return [spec.name for spec in brief(*restrictions, **options).first_request.tools]


def test_every_spelling_of_a_built_in_is_one_name():
    spellings = ["Shell", "WriteFile", "replace", "SearchFiles", "ReadFolder", "TodoList", "OcrImage", "Bash"]
    names = [SHELL, "write_file", "edit", "grep_search", "list_directory", "todo_write", "omni_ocr_image"]
    assert [normalize_tool_name(spelling) for spelling in spellings] == [*names, "Bash"]


async def test_with_shell_write_and_edit_denied_nothing_writes_even_when_called(crew, model, project):
    restrictions = (Restriction(deny=("Shell", "write_file", "replace")),)
    arguments = {"file_path": "a.py", "new_path": "b", "content": "", "command": "rm a.py"}
    names = [*WRITERS, SHELL, "Edit", "notebook_edit"]
    calls = [call(name, old_string="one", new_string="", **arguments) for name in names]
    results = await crew.results(*calls, restrictions=restrictions)
    assert model.requests[0].tools == READERS
    assert all("You have no tool" in result for result in results)
    assert project.git("status", "--short") == ""
    assert not crew.agents.can_write(crew.assignment(restrictions=restrictions))
    assert crew.agents.can_write(crew.assignment())


async def test_a_tool_marked_ask_is_refused_when_nobody_can_be_asked(crew, project):
    crew.configure(policies={"careful": Policy(allow=("ReadFile",), ask=("delete_file",))})
    calls = call("delete_file", file_path="a.py"), call("read_file", file_path="a.py")
    refused, read = await crew.results(*calls, role=Role("r", policy="careful"))
    assert "permission" in refused
    assert "one = 1" in read


def test_an_allow_list_gives_only_what_it_names_and_we_have():
    allow = Restriction(("Grep", "WriteFile", "todo_write", "Agent", "mcp__absent__tool"))
    assert tools(allow, schema={}) == ["grep_search", "write_file", "structured_output"]
    assert tools(Restriction(("web_fetch",))) == []


def test_denying_read_file_denies_reading_through_the_history():
    assert "git_history" not in tools(Restriction(deny=("ReadFile",)))


@pytest.mark.parametrize(
    ("restriction", "role", "message"),
    [
        (Restriction(deny=("Bash",)), Role("r"), "disallowedTools: 'Bash' names no tool"),
        (Restriction(("read_fil",)), Role("r"), 'names no tool. Did you mean "read_file"'),
        (Restriction(("Edit",)), Role("r", tools=("glob",)), "shares no tool"),
        (Restriction(("Edit",)), Role("r", tools=()), "shares no tool"),
        (Restriction(("Edit",), ("edit",)), Role("r"), "every tool in tools is denied"),
        (Restriction(("move_file",)), Role("r", disallowed_tools=("write_file",)), "every tool"),
        (Restriction(("mcp__db__query",), ("mcp__db",)), Role("r"), "every tool"),
        (Restriction(deny=("StructuredOutput",)), Role("r"), "could not return its result"),
        (Restriction(), Role("r", disallowed_tools=("structured_output",)), "could not return its result"),
        (Restriction(), Role("r", policy="raed-only"), "policy 'raed-only' not found"),
    ],
)
def test_lists_that_cannot_mean_what_was_meant_fail_the_agent(restriction, role, message):
    with pytest.raises(AgentFailed, match=message):
        brief(restriction, role=role, schema={})


def test_the_shell_needs_a_sandbox_or_the_users_word():
    assert SHELL not in tools(sandboxed=False)
    assert SHELL in tools(sandboxed=False, unsandboxed_shell=True)


def test_a_reader_gets_a_shell_only_by_name_and_only_in_the_sandbox():
    tester = Role("tester", tools=("read_file", "edit", SHELL))
    assert tools(READ_ONLY) == READERS
    assert tools(READ_ONLY, role=tester) == ["read_file", SHELL]
    assert not brief(READ_ONLY, role=tester).can_write
    assert tools(READ_ONLY, role=tester, sandboxed=False, unsandboxed_shell=True) == ["read_file"]
    config = Config(policies={"wide": Policy(("glob", "Shell"))})
    assert tools(READ_ONLY, resolve_policy("wide", config)) == ["glob"]


def test_the_built_in_policies_widen_in_steps():
    given = [tools(role=Role("r", policy=name)) for name in ("read-only", "edit", "shell")]
    assert given == [READERS, READERS + WRITERS, [*READERS, *WRITERS, SHELL]]


@pytest.mark.parametrize(
    ("name", "message"), [("read-only", "cannot be redefined"), ("typo", "'Shel' names no tool")]
)
def test_a_faulty_policy_of_the_repositorys_is_refused(name, message):
    with pytest.raises(Refused, match=message):
        resolve_policy(name, Config(policies={"read-only": Policy(("edit",)), "typo": Policy(ask=("Shel",))}))


@pytest.mark.parametrize(
    ("restriction", "started"),
    [
        (Restriction(), ("db", "db2")),
        (Restriction(deny=("mcp__db",)), ("db2",)),
        (Restriction(deny=("mcp__db__*",)), ("db2",)),
        (Restriction(deny=("mcp__db__query",)), ("db", "db2")),
        (Restriction(("mcp__db2__drop",)), ("db2",)),
        (Restriction(("read_file",)), ()),
        (READ_ONLY, ("db",)),
        (resolve_policy("edit", Config(mcp_servers=SERVERS)), ("db",)),
    ],
)
def test_a_server_is_needed_only_if_one_of_its_tools_may_be_given(restriction, started):
    assert brief(restriction, mcp_servers=SERVERS).servers == started


def test_long_mcp_names_are_shortened_and_stay_apart():
    first, second = (list_mcp_tool_names("my server", "t" * 80 + end)[0] for end in "12")
    assert (len(first), first[:16]) == (64, "mcp__my_server__")
    assert first != second


async def test_a_preview_estimates_the_first_request(crew, model):
    await crew.run("ok", restrictions=(READ_ONLY,))
    preview = brief(READ_ONLY, role=crew.assignment().role, limits=Limits(max_tokens=300))
    assert preview.first_request_tokens == pytest.approx(model.requests[0].size / 4, rel=0.2)
    assert "cannot hold the first request" in preview.exceeded_limit


NAMES = st.lists(st.sampled_from([*READERS, *WRITERS, SHELL, "Shell", "replace"]), max_size=6).map(tuple)
POLICIES = st.builds(Restriction, st.none() | NAMES, NAMES, read_only=st.booleans(), policy=st.just("any"))


@given(st.lists(POLICIES, max_size=3), POLICIES)
def test_one_more_policy_never_adds_a_tool(policies, another):
    assert set(tools(*policies, another)) <= set(tools(*policies)) & set(tools(another))
