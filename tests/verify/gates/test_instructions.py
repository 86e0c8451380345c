import pytest

PROTECTED = [
    "AGENTS.md",
    "api/agents.MD",
    "AGENTS.override.md",
    "a/b/CLAUDE.local.md",
    "GEMINI.md",
    "QWEN.md",
    ".cursorrules",
    "web/.cursor/rules/a.mdc",
    ".claude/settings.json",
    ".clinerules/a.md",
    ".github/copilot-instructions.md",
    ".github/instructions/py.instructions.md",
    ".mcp.json",
]


@pytest.mark.parametrize("path", PROTECTED)
def test_only_the_user_opens_a_file_that_instructs_agents(tripped, path):
    for sides in (("1\n", "2\n"), (None, "2\n"), ("1\n", None)):
        assert tripped({path: sides}, scope=[path]) == {"agent-instructions"}
    assert tripped({path: ("1\n", "2\n")}, allow=("agent-instructions",)) == set()


@pytest.mark.parametrize("path", ["src/agents.py", "docs/user-agents.md", "cursor/rules.py", "agents/a.md"])
def test_similar_names_are_free(tripped, path):
    assert tripped({path: ("1\n", "2\n")}) == set()
