import pytest

from tests.graphs import LIST, fan_out, graph, saved

BROKEN = """\
name: broken
policy: lax
nodes:
  a:
    prompt: One
    needs: [b]
  b:
    prompt: Two
    needs: [a]
    role: Explorer
  c:
    promt: Three
    for_each: {from: a.items, max_items: 3}
  d:
    prompt: Use {{c}}
    needs: [d, e]
    effort: huge
  f:
    prompt: Judge
    needs: [a]
    reviews: [a]
    context: [a.field]
    tools: [Bash]
    model: foo:bar
    role: nobody
    disallowed_tools: [Nope]
"""
ROLE = ".wf-bot/agents/scribe.md"


def test_validate_says_where_it_stopped_checking_references(project, wf):
    nodes = "".join(f"  n{number}: {{prompt: Go, needs: [x{number}]}}\n" for number in range(60))
    project.write({"broken.yml": f"nodes:\n{nodes}"})

    *listed, last = wf.json("workflows", "validate", "broken.yml", code=2)["problems"]

    assert len(listed) == 50
    assert "broken.yml:52: n50: " in last
    assert last.endswith("after this one were not checked.")


def test_validate_reports_every_problem_with_its_line(project, wf):
    project.write({"broken.yml": BROKEN})

    problems = wf.json("workflows", "validate", "broken.yml", code=2)["problems"]

    expected = [
        (2, "policy 'lax' not found"),
        (6, "a cycle: a needs b needs a"),
        (10, 'no role "Explorer". Did you mean "Explore"?'),
        (11, "'prompt' is a required property"),
        (12, 'Did you mean "prompt"?'),
        (13, 'uses the output of "a" without depending on it'),
        (15, 'Add "c" to its needs'),
        (16, "a cycle: d needs d"),
        (16, '"e", which is no node'),
        (17, "effort must be one of"),
        (21, '"a" makes none'),
        (22, "a field of a string"),
        (23, "'Bash' names no tool"),
        (24, "is not PROVIDER:NAME"),
        (25, 'no role "nobody"'),
        (26, "'Nope' names no tool"),
    ]
    assert len(problems) == len(expected), problems
    for line, text in expected:
        assert any(f"broken.yml:{line}: " in problem and text in problem for problem in problems), (
            text,
            problems,
        )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        "nodes: 3",
        "nodes: {a: 3}",
        "nodes: {a: }",
        "nodes: {1: {prompt: x}}",
        "nodes: {on: {prompt: x}}",
        "nodes: {a: {",
    ],
)
def test_a_file_that_is_no_graph_is_a_problem_and_no_crash(project, wf, text):
    project.write({"odd.yml": text})

    assert "odd.yml:1: " in wf.json("workflows", "validate", "odd.yml", code=2)["problems"][0]


def test_preview_shows_what_each_node_would_get(project, wf):
    each = fan_out("end", role="scribe", policy="edit", limits={"max_turns": 9, "max_tokens": 100})
    project.write(
        saved({"end": {"schema": LIST}, "each": each}, limits={"max_tool_calls": 7, "max_tokens": 9000})
        | {ROLE: "---\nmodel: small\ntools: read_file, edit, Shell\nmaxTurns: 3\n---\nWrite."}
    )

    preview = wf.json("workflows", "preview", "g", "--model", "openai:big")

    first, second = preview["nodes"]
    assert (first["model"], second["model"]) == ("openai:big", "openai:small")
    assert "edit" not in first["tools"] and second["tools"] == ["read_file", "edit"]
    assert [second["limits"][name] for name in ("max_turns", "max_tokens", "max_tool_calls")] == [3, 100, 7]
    assert "max_tokens (100) cannot hold the first request" in preview["warnings"][0]
    assert "The list holds at most max_items: each" in preview["deferred"]
    assert "n1 --> n2" in preview["mermaid"]
    text = wf("workflows", "preview", "g").out
    assert preview["fingerprint"] in text and "at most 6 agents, limited to 9,500 tokens in all" in text


def test_a_script_is_refused_for_a_role_whose_token_limit_holds_no_request(project, wf, model):
    script = "await agent('first'); return agent('second', {agentType: 'scribe'});"
    project.write({"s.js": script, ROLE: "---\nmax_tokens: 100\n---\nWrite."})

    assert "cannot hold the first request" in wf.json("workflows", "preview", "s.js")["warnings"][0]
    assert "role scribe: max_tokens" in wf.json("run", "s.js", *model.flags, code=2)["error"]
    assert not model.requests


def draft(project, wf, file="draft.yml"):
    sources = {
        "draft.yml": graph({"a": {"role": "scribe", "policy": "mine"}}, name="plan"),
        "draft.js": "export const meta = {name: 'plan', description: 'd'};\n"
        "return agent('do a', {agentType: 'scribe', policy: 'mine'});",
    }
    config = "policies: {mine: {allow: [read_file]}}"
    project.write({file: sources[file], ROLE: "OLD ROLE", ".wf-bot/config.yml": config})
    return wf.json("workflows", "preview", file)["fingerprint"]


@pytest.mark.parametrize(
    "edits",
    [
        {"draft.yml": graph({"a": {}})},
        {ROLE: "NEW ROLE"},
        {".wf-bot/config.yml": "policies: {mine: {allow: [edit]}}"},
    ],
)
def test_a_stale_fingerprint_is_refused(project, wf, edits):
    fingerprint = draft(project, wf)
    project.write(edits)

    assert "stale" in wf.json("workflows", "save", "draft.yml", "--fingerprint", fingerprint, code=2)["error"]
    assert not (project.root / ".wf-bot/revisions").exists()


def test_line_ends_and_a_byte_order_mark_leave_the_fingerprint_alone(project, wf):
    fingerprint = draft(project, wf)
    project.write({"draft.yml": "\ufeff" + (project.root / "draft.yml").read_text().replace("\n", "\r\n")})

    assert wf.json("workflows", "preview", "draft.yml")["fingerprint"] == fingerprint


@pytest.mark.parametrize("file", ["draft.yml", "draft.js"])
def test_a_revision_runs_as_it_was_saved_or_not_at_all(project, wf, model, file):
    saving = ("workflows", "save", file, "--fingerprint", fingerprint := draft(project, wf, file))
    assert wf.json(*saving)["run"] == wf.json(*saving)["run"] == "plan@1"
    project.write({ROLE: "NEW ROLE", file: None})
    model.answer = lambda _: "ok"

    for name in "plan@1", f"plan@{fingerprint}", "plan":
        wf.json("run", name, *model.flags)

    assert ["OLD ROLE" in request.system for request in model.requests] == [True, True, False]
    assert "It has 1." in wf.json("run", "plan@2", *model.flags, code=2)["error"]
    project.write({".wf-bot/config.yml": "policies: {mine: {allow: [edit]}}"})
    assert "no longer what was saved" in wf.json("run", "plan@1", *model.flags, code=2)["error"]


def test_list_runs_nothing_and_counts_what_it_skipped(project, wf):
    project.write(
        saved({"a": {}}, description="A graph")
        | {
            ".qwen/workflows/loop.js": "export const meta = {name: 'loop', description: 'Spins'}; for (;;);",
            ".qwen/workflows/g.js": "return 1",
            ".wf-bot/workflows/bad.js": "return (",
            ".wf-bot/workflows/notes.txt": "",
        }
    )

    listing = wf.json("workflows", "list")

    own = {each["name"]: each["description"] for each in listing["workflows"] if not each["built_in"]}
    assert own == {"g": "A graph", "loop": "Spins"}
    assert "Skipped 3 files" in wf("workflows", "list").out
    assert wf("workflows", "show", "loop").out.endswith("for (;;);\n")
    assert "bad.js:1: " in wf.json("workflows", "validate", code=2)["error"]
