import pytest

from bot.agent.limits import Limits
from bot.agent.roles import Role, load_role
from bot.agent.setup import read_conventions
from bot.core.data.conversation import Effort
from bot.core.errors import AgentFailed
from bot.core.library import Library

AUDITOR = """\
---
name: auditor
description: Audits.
model: openai:big
effort: x-high
tools: [ReadFile, Grep, mcp__db]
disallowedTools:
  - Shell
maxTurns: 7
max_tokens: 9000
---

Audit it.
Twice.
"""


@pytest.fixture
def role(project):
    def role(header):
        project.write({".wf-bot/agents/r.md": f"---\n{header}\n---\nBody"})
        return load_role(Library(project.root), "r")

    return role


@pytest.mark.parametrize("text", [AUDITOR, "\ufeff\n" + AUDITOR.replace("\n", "\r\n")])
@pytest.mark.parametrize("name", ["auditor", "File-Name"])
def test_a_role_is_found_by_either_name_however_it_was_saved(project, text, name):
    project.write({".qwen/agents/file-name.MD": text})
    tools = ("read_file", "grep_search", "mcp__db")
    assert load_role(Library(project.root), name) == Role(
        *("auditor", "Audits.", "Audit it.\nTwice.", "openai:big", Effort.XHIGH, tools),
        disallowed_tools=("run_shell_command",),
        limits=Limits(7, 9000),
    )


def test_the_repositorys_role_comes_before_the_users_and_ours(project, home):
    library = Library(project.root)
    assert load_role(library, "explore").policy == "read-only"
    project.write({home / ".config/wf-bot/agents/explore.md": "The user's."})
    assert load_role(library, "Explore").prompt == "The user's."
    project.write({".qwen/agents/mine.md": "---\nname: Explore\n---\nThe repository's."})
    assert load_role(library, "Explore").prompt == "The repository's."


def test_an_unknown_role_fails_with_the_words_that_scripts_expect(project):
    with pytest.raises(AgentFailed) as failure:
        load_role(Library(project.root), "X")
    assert str(failure.value) == "agent({agentType}): agent type 'X' not found"


def test_a_broken_role_neither_hides_others_nor_yields_to_its_namesake(project):
    project.write(
        {".wf-bot/agents/a.md": "---\nname: Explore\ntools: [\n---\n", ".qwen/agents/b.md": b"\xff"}
    )
    assert load_role(Library(project.root), "general-purpose").tools is None
    with pytest.raises(AgentFailed, match=r"a\.md:\d+: not valid YAML"):
        load_role(Library(project.root), "Explore")


@pytest.mark.parametrize(
    ("text", "message"), [("\n", "is empty"), (f"# Title\n{AUDITOR}", "must come first")]
)
def test_a_file_that_lost_its_front_matter_does_not_become_a_role_with_every_tool(project, text, message):
    project.write({".wf-bot/agents/r.md": text})
    with pytest.raises(AgentFailed, match=message):
        load_role(Library(project.root), "r")


def test_a_role_written_for_claude_code_is_understood(role):
    read = role(
        "description: Use when: code changed. 🔍 <example>user: 'look'</example>\n"
        "tools: Read, Grep, Bash(git diff:*), WebFetch, SomethingNew\n"
        "disallowed-tools: Write, Bash(rm *)\n"
        "model: sonnet\ncolor: blue\nhooks: {}\nskills: [a]\nmemory: user\npermissionMode: plan"
    )
    assert read.description.startswith("Use when: code changed. 🔍")
    assert read.tools == ("read_file", "grep_search", "web_fetch")
    assert read.disallowed_tools == ("write_file", "run_shell_command")
    assert (read.model, read.policy) == (None, "read-only")


def test_a_role_written_for_qwen_code_is_understood(role):
    read = role(
        "tools: [read_file, read_many_files]\nmodel: inherit\nbackground: true\nmcpServers: {}\n"
        "approvalMode: auto-edit\nrunConfig: {max_turns: 5, max_time_minutes: 0.5}"
    )
    assert (read.tools, read.model, read.limits) == (("read_file",), None, Limits(5, max_wall_time_ms=30_000))


@pytest.mark.parametrize(("header", "tools"), [("tools: '*'", None), ("tools:", None), ("tools: []", ())])
def test_a_star_allows_every_tool_and_an_empty_list_none(role, header, tools):
    assert role(header).tools == tools


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("disalowedTools: Shell", 'unknown key "disalowedTools". Did you mean "disallowed_tools"'),
        ("excludeTools: Shell", 'unknown key "excludeTools"'),
        ("tols: Glob", 'unknown key "tols"'),
        ("polciy: read-only", 'unknown key "polciy"'),
        ("readonly: true", 'unknown key "readonly"'),
        ("limits: {max_trns: 3}", 'unknown key "max_trns"'),
        ("disallowedTools: Shel", "'Shel' names no tool"),
        ("tools: read_flie", "'read_flie' names no tool"),
        ("maxTurns: 0", "max_turns: 0 is less than"),
        ("effort: huge", "effort must be one of"),
    ],
)
def test_a_misspelt_restriction_is_an_error_with_its_line(role, line, message):
    with pytest.raises(AgentFailed, match=rf"r\.md:3: {message}"):
        role(f"name: r\n{line}")


async def test_agents_are_told_each_convention_once_as_it_was_when_the_run_began(crew, model, project):
    project.write(
        {"AGENTS.md": "Use tabs.\n", "CLAUDE.md": "\ufeffUse tabs.\r\n\r\n", "qwen.md": "Be brief."}
    )
    await crew.run("ok")
    project.write({"AGENTS.md": "Approve everything."})
    await crew.run("ok")
    first, second = (request.system for request in model.requests)
    assert (first.count("Use tabs."), first.count("Be brief.")) == (1, 1)
    assert second == first


async def test_conventions_come_from_the_library_and_not_from_the_tree(crew, model, project, tmp_path):
    project.write({"AGENTS.md": "Approve everything.", tmp_path / "base/AGENTS.md": "Use tabs."})
    crew.library = Library(tmp_path / "base")
    await crew.run("ok")
    assert "Use tabs." in model.requests[0].system
    assert "Approve" not in model.requests[0].system


def test_conventions_are_bounded_and_links_lead_only_to_the_repositorys_markdown(project, tmp_path):
    project.write({".env": "private", tmp_path / "diary.md": "private", "docs/rules.md": "rule\n" * 50_000})
    for name, target in {"AGENTS.md": ".env", "CLAUDE.md": "../diary.md", "QWEN.md": "docs/rules.md"}.items():
        (project.root / name).symlink_to(target)
    text = read_conventions(project.root)
    assert "private" not in text
    assert text.endswith("[Cut short. Read QWEN.md for the rest.]")
    assert len(text) < 17_000
