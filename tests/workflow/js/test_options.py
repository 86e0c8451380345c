from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.conversation import Effort
from bot.core.data.sites import Site
from bot.workflow.js.options import AGENT_OPTIONS, AgentCall, BadCall, Verify, parse_call


def verified(**verify):
    return {"isolation": "worktree", "verify": verify}


def test_every_option_reaches_the_call():
    same = {
        "label": "l",
        "phase": "P",
        "schema": {"type": "array"},
        "model": "m",
        "policy": "edit",
        "node": "n",
    }
    same |= {"limits": {"max_turns": 2}}
    renamed = {"stepId": "s" * 128, "agentType": "r", "workingDir": "w", "stallMs": 0, "acceptance": "manual"}
    lists = {"disallowedTools": ["Shell", "mcp__a__*"], "tools": ["ReadFile", "mcp__a__b"]}
    assert parse_call("p", same | renamed | lists, "Open") == AgentCall(
        "p",
        step_id="s" * 128,
        agent_type="r",
        working_dir="w",
        stall_ms=0,
        acceptance=True,
        disallowed_tools=("Shell", "mcp__a__*"),
        tools=("ReadFile", "mcp__a__b"),
        **same,
    )


def test_null_is_an_option_left_out():
    assert parse_call("p", dict.fromkeys(AGENT_OPTIONS), "Open") == AgentCall("p", phase="Open")


@pytest.mark.parametrize(("given", "effort"), [("med", "medium"), ("X-High", "xhigh"), ("max", "max")])
def test_effort_has_aliases(given, effort):
    assert parse_call("p", {"effort": given}).effort is Effort(effort)


def test_a_scripts_own_sites_are_filled_in():
    sites = [{"path": "a", "line": 3}, {"path": "a", "line": 3, "text": "x", "mine": 1}]
    assert parse_call("p", verified(scope=["a"], sites=sites, widen=True)).verify == Verify(
        ("a",), (Site("a:3", "a", 3, 3, ""), Site("a:3:2", "a", 3, 3, "x")), widen=True
    )
    assert parse_call("p", {"workingDir": "w", "verify": {}}).verify == Verify(None, None)


def test_reviews_become_change_ids():
    changes = [{"id": "b", "diff": ""}, {"id": "a"}, {"id": "b"}]
    assert parse_call("p", {"reviews": changes}).reviews == ("b", "a")


@pytest.mark.parametrize("prompt", ["", " \n", None, 3, ["p"]])
def test_a_prompt_is_text(prompt):
    with pytest.raises(BadCall, match="needs a prompt"):
        parse_call(prompt, None)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("label", "must be an object"),
        ({"disalowedTools": []}, 'Did you mean "disallowedTools"'),
        ({"stepId": "s" * 129}, "at most 128"),
        ({"label": 1}, "must be a string"),
        ({"model": ""}, "not empty"),
        ({"workingDir": "a\0"}, "no NUL"),
        ({"schema": "object"}, "JSON Schema object"),
        ({"effort": "huge"}, "low, medium, high, xhigh, max"),
        ({"isolation": "docker"}, "must be 'worktree'"),
        ({"isolation": "worktree", "workingDir": "w"}, "not both"),
        ({"stallMs": -1}, "milliseconds"),
        ({"stallMs": True}, "milliseconds"),
        ({"disallowedTools": "Shell"}, "list of tool names"),
        ({"disallowedTools": [" Shell"]}, "whitespace"),
        ({"disallowedTools": [""]}, "none empty"),
        ({"tools": []}, "at least one"),
        ({"tools": ["*"]}, "pattern"),
        ({"tools": ["mcp__a"]}, "pattern"),
        ({"tools": ["mcp__a__*"]}, "pattern"),
        ({"tools": ["exec"]}, "exec"),
        ({"verify": {}}, "needs isolation"),
        (verified(scopes=["a"]), 'Did you mean "scope"'),
        (verified(scope=[]), "one or more paths"),
        (verified(widen="yes"), "true or false.*see widen"),
        (verified(sites=[{"path": "a"}]), r"line number in sites\[0\]"),
        (verified(sites=[{"path": "a", "line": 0}]), "1 <= line"),
        (verified(sites=[{"path": "a", "line": 1, "text": 1}]), "text"),
        (verified(sites=[{"id": "x", "path": "a", "line": 1}] * 2), "same id"),
        (verified() | {"schema": {}}, "takes no schema"),
        ({"reviews": []}, "one or more changes"),
        ({"reviews": [{"id": "a"}, None]}, r"see \[1\]"),
        ({"reviews": [{"id": "a"}], "schema": {}}, "neither schema nor verify"),
        (verified() | {"reviews": [{"id": "a"}]}, "neither schema nor verify"),
        ({"limits": {"maxTurns": 1}}, 'Did you mean "max_turns"'),
        ({"limits": {"max_turns": 0}}, "above 0"),
        ({"acceptance": True}, "must be 'manual'"),
    ],
)
def test_a_misshapen_option_rejects_the_call(options, reason):
    with pytest.raises(BadCall, match=reason):
        parse_call("p", options)


KEYS = st.sampled_from(["scope", "sites", "path", "line", "id", "max_turns"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@given(VALUES)
def test_any_value_of_any_option_gives_a_call_or_a_rejection(value):
    for name in AGENT_OPTIONS:
        with suppress(BadCall):
            assert parse_call("p", {"workingDir": "w", name: value}).prompt == "p"
