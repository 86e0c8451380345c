import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.core.library import BUILT_IN, Library
from bot.core.settings.config import Config
from bot.workflow.js.driver import CallOutcome, run_script
from bot.workflow.js.script import load_script
from tests.crew import done, edit, verdicts
from tests.fakes.model import call, delay, output, status, turns
from tests.graphs import LIST, asked, by_node, fan_out, requests_of, saved, states

SCHEDULER = load_script(BUILT_IN / "graph.js")
WRITERS = {"edit", "write_file", "run_shell_command"}


def test_a_node_sees_what_it_needs_and_selects_and_nothing_more(project, wf, model):
    nodes = {
        "source": {"schema": LIST},
        "aside": {},
        "each": fan_out("source", context=["args.focus"]),
        "summary": {"needs": ["each"]},
    }
    project.commit(saved(nodes, args={"focus": {"type": "string"}, "other": {"default": "UNSELECTED"}}))
    model.answer = by_node(
        source=output({"items": ["APPLE", "PEAR"], "note": "NOTE"}),
        each=lambda request: "saw apple" if "APPLE" in request.prompt else "saw pear",
    )

    result = wf.json("run", "g", "--args", '{"focus": "FOCUS"}', *model.flags)

    assert result["result"]["each"] == ["saw apple", "saw pear"]
    for request in requests_of(model, "each"):
        assert ("APPLE" in request.text) != ("PEAR" in request.text)
        assert "FOCUS" in request.text and "NOTE" in request.text
    (summary,) = requests_of(model, "summary")
    assert '["saw apple","saw pear"]' in summary.prompt
    assert not any(word in summary.text for word in ("APPLE", "FOCUS", "aside done"))
    assert not any("UNSELECTED" in request.text for request in model.requests)


def test_a_node_does_not_wait_for_one_that_it_does_not_need(project, wf, model):
    project.commit(saved({"slow": {}, "first": {}, "second": {"needs": ["first"]}}))
    reached = threading.Event()
    model.answer = by_node(
        slow=lambda _: f"in time: {reached.wait(10)}", second=lambda _: reached.set() or "ok"
    )

    assert wf.json("run", "g", *model.flags)["result"]["slow"] == "in time: True"


def test_a_list_over_max_items_fails_the_node_and_is_not_cut(project, wf, model):
    project.commit(
        saved({"source": {"schema": LIST}, "each": fan_out("source", 2), "end": {"needs": ["each"]}})
    )
    model.answer = by_node(source=output({"items": [1, 2, 3]}))

    result = wf.json("run", "g", *model.flags, code=1)

    assert "source.items has 3 items, and max_items is 2" in result["error"]
    assert states(result) == {"source": "done", "each": "failed", "end": "skipped"}
    assert asked(model) == ["source"]


@pytest.mark.parametrize(("optional", "after"), [(False, "skipped"), (True, "done")])
def test_a_failure_stops_only_what_needs_it(project, wf, model, optional, after):
    project.commit(saved({"bad": {"optional": optional}, "after": {"needs": ["bad"]}, "other": {}}))
    model.answer = by_node(bad=status(400))

    result = wf.json("run", "g", *model.flags, code=0 if optional else 1)

    assert (states(result)["after"], states(result)["other"]) == (after, "done")


def test_no_agent_starts_for_an_item_that_is_not_there(project, wf, model):
    loose = {"type": "object", "properties": {"items": {"type": "array"}}}
    nodes = {
        "source": {"schema": LIST},
        "some": fan_out("source", schema=loose),
        "each": fan_out("some"),
        "bad": {"schema": LIST, "optional": True},
        "none": fan_out("bad"),
    }
    project.commit(saved(nodes))
    model.answer = by_node(
        source=output({"items": ["FULL", "EMPTY"]}),
        some=lambda request: output({"items": [1]} if "FULL" in request.prompt else {}),
        bad=status(400),
    )

    result = wf.json("run", "g", *model.flags)["result"]

    assert (result["each"], result["none"]) == (["each done"], [])


def test_writers_in_the_checkout_take_turns(project, wf, model):
    project.commit(saved({name: {"policy": "edit"} for name in "abc"}))
    model.answer = lambda _: delay(0.05)

    wf.json("run", "g", *model.flags)

    assert (len(model.requests), model.peak) == (3, 1)


def test_a_launch_policy_narrows_every_agent_and_is_part_of_the_resume_key(project, wf, model):
    project.commit({"s.js": "return agent('do it', {policy: 'shell'})"})
    model.answer = lambda _: "ok"

    wf.json("run", "s.js", "--policy", "read-only", *model.flags)
    wf.json("runs", "resume", "last")
    wf.json("runs", "resume", "last", "--policy", "edit")

    assert [WRITERS & set(request.tools) for request in model.requests] == [set(), {"edit", "write_file"}]


@pytest.mark.parametrize(
    ("nodes", "flags", "message"),
    [
        ({"a": {}, "b": {"needs": ["a"], "limits": {"max_tokens": 50}}}, (), "cannot hold the first request"),
        ({"a": {"schema": LIST}, "b": fan_out("a", 1000)}, (), "1,001 agents, over the cap of 1,000"),
        ({"a": {}, "b": {"needs": ["a"], "role": "nobody"}}, (), 'no role "nobody"'),
        ({"a": {}, "b": {"needs": ["a"], "isolation": "worktree"}}, (), "uncommitted changes"),
        ({"a": {}}, ("--policy", "lax"), "policy 'lax' not found"),
        ({"a": {}}, ("--args", '{"n": "x"}'), "args.n: 'x' is not of type 'integer'"),
        ({"a": {}}, ("--args", '{"m": 1}'), 'takes no arg "m"'),
    ],
)
def test_a_graph_that_could_not_finish_is_refused_before_any_request(
    project, wf, model, nodes, flags, message
):
    project.commit({})
    project.write({"new.py": "", **saved(nodes, args={"n": {"type": "integer", "default": 1}})})

    assert message in wf.json("run", "g", *flags, *model.flags, code=2)["error"]
    assert not model.requests


def test_a_retry_costs_only_the_node_and_what_depends_on_it(project, wf, model):
    nodes = {"source": {"schema": LIST}, "aside": {}, "each": fan_out("source"), "end": {"needs": ["each"]}}
    project.commit(saved(nodes))
    model.answer = by_node(source=output({"items": ["APPLE", "PEAR"]}))
    wf.json("run", "g", *model.flags)

    assert 'no node "ech"' in wf.json("runs", "retry", "last", "ech", code=2)["error"]
    project.commit({"mended.py": ""})
    result = wf.json("runs", "retry", "last", "each.2")

    assert asked(model)[5:] == ["each", "end"]
    assert "PEAR" in model.requests[5].prompt
    assert result["agents"]["cached"] == 3


def test_a_graph_ends_in_a_pull_request_once_its_last_gate_is_accepted(project, wf, model, github):
    nodes = {
        "fix": {
            "for_each": {"from": "args.files", "max_items": 2},
            "policy": "edit",
            "isolation": "worktree",
            "verify": {"scope_from": "item"},
        },
        "judge": {"needs": ["fix"], "reviews": ["fix"], "role": "reviewer"},
        "gate": {"needs": ["judge"], "acceptance": "manual"},
    }
    project.commit({"a.py": "old(1)\n", **saved(nodes)})
    github.host(project)
    model.answer = by_node(fix=[edit("a.py", "old", "new"), done()], judge=verdicts)

    wf.json("run", "g", "--pr", "--args", '{"files": ["a.py"]}', *model.flags, code=3)
    assert not github.pulls
    wf.json("runs", "answer", "last", "gate", "--accept")
    (batch,) = wf.json("runs", "resume", "last")["batches"]

    assert batch["pr"] and project.show(batch["branch"], "a.py") == b"new(1)\n"
    assert asked(model) == ["fix", "judge", "gate"]
    assert "AUTHOR'S VIEW" not in model.requests[1].text
    wf.json("runs", "retry", "last", "gate", code=3)
    wf.json("publish", "last", code=2)


def test_the_built_in_survey_reports_only_claims_that_survive_review(project, wf, model):
    project.commit({"a.py": "x = 1\n"})
    place = {"path": "a.py", "line": 1}

    def answer(request):
        wanted = (request.schema or {}).get("required")
        if wanted == ["modules"]:
            return turns(call("glob", pattern="*"), output({"modules": [{"path": "a.py", "why": "w"}]}))(
                request
            )
        if wanted == ["claims"]:
            return output({"claims": [place | {"quote": "x", "problem": each} for each in ("REAL", "BOGUS")]})
        finding = place | {"severity": "low", "problem": "REAL", "fix": "f"}
        return (
            output({"reason": "r", "findings": [finding] * ("REAL" in request.prompt)})
            if wanted
            else "Ranked."
        )

    model.answer = answer

    assert wf("run", "survey", *model.flags).out == "Ranked.\n"
    assert "REAL" in model.requests[-1].prompt and "BOGUS" not in model.requests[-1].prompt


class Shuffler:
    """A host that ends calls in the order that `pick` says, and notes what had ended when each started."""

    def __init__(self, pick):
        self.pick, self.open, self.ended, self.started = pick, [], [], {}

    def submit(self, ticket, call):
        self.open.append((ticket, call.node))
        self.started[call.node] = len(self.ended)

    async def next(self):
        ticket, node = self.open.pop(self.pick(len(self.open)))
        self.ended.append(node)
        return CallOutcome(ticket, "ok")

    def phase(self, title): ...

    def spent(self):
        return 0


async def schedule(needs, host, given=None, **more):
    blank = {"prompt": "p", "options": {"label": "l"}, "context": [], "reviews": []}
    nodes = [blank | {"name": name, "needs": needed} | more for name, needed in needs.items()]
    args = {"nodes": nodes, "given": given, "inputs": ""}
    return await run_script(SCHEDULER, args, host, Library(BUILT_IN), Config())


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sets(st.integers(0, 11), max_size=4), min_size=2, max_size=12), st.randoms())
async def test_every_node_starts_when_its_last_dependency_ends_and_never_before(edges, random):
    needs = {f"n{at}": [f"n{each}" for each in needed if each < at] for at, needed in enumerate(edges)}
    host = Shuffler(random.randrange)

    await schedule(needs, host)

    for name, needed in needs.items():
        assert host.started[name] == max((host.ended.index(each) + 1 for each in needed), default=0)


async def test_a_long_chain_and_a_fan_out_past_the_limit_of_parallel_both_run():
    chain, wide = Shuffler(lambda _: 0), Shuffler(lambda _: -1)

    await schedule({f"n{at}": [f"n{at - 1}"] * (at > 0) for at in range(500)}, chain)
    (node,) = await schedule({"n": []}, wide, [0] * 4100, forEach={"from": "args", "max_items": 5000})

    assert (len(chain.ended), len(node["output"])) == (500, 4100)
