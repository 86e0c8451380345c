import pytest

from bot.core.errors import RunError, Stopped, Waiting
from tests.workflow.scripts import HELIX, Scripts

CAUGHT = "const caught = async (f) => { try { await f() } catch (e) { return e.message } };"


@pytest.fixture
def scripts(tmp_path):
    return Scripts(tmp_path)


async def test_only_return_gives_a_result(scripts):
    assert await scripts.run("await agent(typeof args); 42 // the end") is None
    assert scripts.prompts == ["undefined"]


async def test_meta_is_gone_and_the_names_of_globals_are_free(scripts):
    source = "export const meta = {name: 'a', description: 'b'}\nconst log = args; return [typeof meta, log]"
    assert await scripts.run(source, None) == ["undefined", None]


async def test_an_error_names_its_file_line_and_source_however_the_file_was_saved(scripts):
    lines = ["\ufeff#!/usr/bin/env node", "export const meta = {", " name: 'é', description: 'b',", "}"]
    lines += ["await agent(`a", "b`)", "  args.files.map(String)", "return 1"]
    with pytest.raises(
        RunError, match=r"main\.js:7: TypeError: .*files.*\n  7 \| args\.files\.map\(String\)$"
    ):
        await scripts.run("\r\n".join(lines))
    assert scripts.prompts == ["a\nb"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nawait agent('p', { efort: 'low' })", r'main\.js:2: .*Did you mean "effort"'),
        ("log(1)\nconst { files } = args", r"main\.js:2: TypeError"),
        ("log(1)\nfor (const { a } of [null]);", r"main\.js:2: TypeError"),
        ("undeclared = 1", "undeclared is not defined"),
        ("throw { code: 7 }", r'main\.js: \{"code":7\}'),
        ("throw null", r"main\.js: null"),
        ("const a = {}; a.a = a; return a", "result is not JSON-serializable"),
        ("await agent('p'); await new Promise(() => {})", "can never settle"),
    ],
)
async def test_a_script_that_cannot_finish_fails_the_run(scripts, source, message):
    with pytest.raises(RunError, match=message):
        await scripts.run(source)


async def test_a_failed_agent_is_null_and_a_misshapen_call_rejects(scripts):
    scripts.answers["object"] = {"a": [1]}
    failed, value, empty, nan, slots = await scripts.run(f"""{CAUGHT}
      return [await agent("fail"), await agent("object"), await caught(() => agent("")),
        await caught(() => agent("p", {{ stallMs: NaN }})),
        await parallel([() => agent(""), () => agent("fail")])]
    """)
    assert (failed, value, slots) == (None, {"a": [1]}, [None, None])
    assert "needs a prompt" in empty
    assert "cannot be NaN" in nan
    assert scripts.prompts == ["fail", "object", "fail"]


async def test_parallel_keeps_positions_and_logs_what_it_drops(scripts):
    scripts.newest_first = True
    assert await scripts.run("""const loop = []; loop.push(loop);
      return parallel([() => agent("a"), () => { throw new Error("boom") }, () => agent("b"),
        () => 1n, () => loop, () => () => 1, () => new Map(), () => {}, () => 0])
    """) == ["a", None, "b", None, None, None, None, None, 0]
    assert scripts.lines[0].endswith("main.js:2: parallel() entry 1 became null: Error: boom")
    assert ["not JSON-serializable" in line for line in scripts.lines[1:]] == [True] * 4


async def test_invalid_arguments_reject_a_batch_before_any_of_it_runs(scripts):
    *messages, full, outer = await scripts.run(f"""{CAUGHT}
      const run = () => agent("ran"), many = (n, f) => Array(n).fill(f);
      return [
        await caught(() => parallel([run, agent("eager")])), await caught(() => parallel(run)),
        await caught(() => pipeline([1], run, "x")), await caught(() => parallel(many(4097, run))),
        await caught(() => pipeline(many(4097, 1), run)),
        await caught(() => pipeline([1], ...many(4097, run))),
        (await parallel(many(4096, () => 1))).length, await parallel([() => parallel(many(4097, run))]),
      ]""")
    expected = ["not parallel([agent(", "must be an array", "entry 1 is not", *["at most 4096"] * 3]
    assert all(part in message for part, message in zip(expected, messages, strict=True))
    assert (full, outer, scripts.prompts) == (4096, [None], ["eager"])


async def test_pipeline_has_no_barrier_and_drops_an_item_at_null_or_a_throw(scripts):
    scripts.newest_first = True
    result = await scripts.run("""return pipeline(["a", "fail", "throw", "b", null],
      (previous) => { if (previous === "throw") throw new Error("boom"); return agent(previous) },
      (previous, item, index) => agent(`${previous}+${item}${index}`))""")
    assert result == ["a+a0", None, None, "b+b3", None]
    assert scripts.prompts == ["a", "fail", "b", "b+b3", "a+a0"]
    [line] = scripts.lines
    assert line.endswith("pipeline() entry 2 became null: Error: boom")


async def test_a_run_level_error_passes_through_batches_as_itself(scripts):
    scripts.answers["b"] = stop = Stopped("The budget is spent.")
    with pytest.raises(Stopped) as raised:
        await scripts.run(
            "await parallel([() => pipeline(['a', 'b'], (x) => agent(x))]); await agent('later')"
        )
    assert raised.value is stop
    assert scripts.prompts == ["a", "b"]


async def test_a_stopped_pipeline_starts_no_more_stages(scripts):
    scripts.answers["a"] = Stopped("cap")
    source = """try { await pipeline(["a", "b"], (x) => agent(x), () => agent("second")) }
      catch (error) { await agent("after"); return [error.name, error.message] }"""
    assert await scripts.run(source) == ["Stopped", "cap"]
    assert scripts.prompts == ["a", "b", "after"]


async def test_a_script_can_go_on_past_a_wait_and_rethrow_it(scripts):
    scripts.answers |= {"a": Waiting("Accept a."), "b": Stopped("Later.")}
    with pytest.raises(Waiting, match="Accept a"):
        await scripts.run("""const errors = [];
          for (const node of ["a", "b", "c"]) await agent(node).catch((error) => errors.push(error));
          await parallel([() => { throw Object.assign(new Error(), { name: "Waiting" }) }]);
          throw errors.find((error) => error.name === "Waiting")""")
    assert scripts.prompts == ["a", "b", "c"]


async def test_the_phase_option_opens_a_phase(scripts):
    await scripts.run("agent('0'); phase('A'); agent('1'); agent('2', { phase: 'B' }); await agent('3')")
    assert [call.phase for call in scripts.calls] == [None, "A", "B", "B"]
    assert scripts.phases == ["A", "B"]


@pytest.mark.parametrize(("budget", "expected"), [(None, [None, 20, "Infinity"]), (15, [15, 20, "0"])])
async def test_budget_follows_the_host(scripts, budget, expected):
    source = (
        "await agent('a'); await agent('b'); return [budget.total, budget.spent(), `${budget.remaining()}`]"
    )
    assert await scripts.run(source, budget=budget) == expected


async def test_a_script_ends_without_the_agents_it_never_awaited(scripts):
    assert await scripts.run("agent('a'); return 1") == 1
    assert len(scripts.pending) == 1
    assert scripts.lines == ["The script returned without awaiting 1 of its agent() calls."]


async def test_a_rejected_call_is_logged_once_even_if_nothing_awaits_it(scripts):
    await scripts.run("await parallel([() => agent('')]); agent('a', { efort: 'low' })")

    dropped, unheard = scripts.lines
    assert "needs a prompt" in dropped and "efort" in unheard


async def test_log_and_console_take_any_value(scripts):
    await scripts.run(
        "log('a'); console.warn(1, { b: [2] }, new Error('c'), undefined); log('x'.repeat(1e5))"
    )
    assert scripts.lines == ["a", '1 {"b":[2]} Error: c undefined', "x" * 10000 + "…"]


async def test_the_helix_dialect(scripts):
    failure, year, now, dice = await scripts.run(
        f"""{CAUGHT} phase("A");
        await agent("1", {{ phase: "B", type: "explorer" }}); console.log("hello");
        return [await agent("fail"), new Date().getFullYear(),
          await caught(() => new Date().constructor.now()), await caught(() => Math.random())]""",
        folder=HELIX,
    )
    assert (failure, scripts.lines) == ("[agent failed: no luck]", ["hello"])
    assert year > 2000
    assert "Date.now() is not allowed" in now
    assert "Math.random() is not allowed" in dice
    assert [(call.phase, call.agent_type) for call in scripts.calls] == [("B", "explorer"), ("A", None)]


async def test_a_nested_workflow_has_its_own_args_and_dialect_and_the_same_host(scripts):
    scripts.save("args.n++; return [args.n, await agent('fail'), typeof new Date()]", "child.ts", HELIX)
    scripts.save("phase('Inner'); return [typeof args, budget.spent()]", "other.js")
    assert await scripts.run(
        """phase("Outer");
        return [await workflow("child", args, { stepId: "s" }), args.n,
          await workflow({ scriptPath: ".wf-bot/workflows/other.js" }), await agent("fail too")]""",
        {"n": 1},
    ) == [[2, "[agent failed: no luck]", "object"], 1, ["undefined", 10], None]
    assert [call.phase for call in scripts.calls] == ["Outer", "Outer"]


async def test_a_nested_workflows_errors_are_its_own(scripts):
    scripts.save("await agent('a')\n\nnull.x", "child.js")
    with pytest.raises(RunError, match=r"child\.js:3: TypeError.*\n  3 \| null\.x"):
        await scripts.run("\n\n\n\nawait workflow('child')")
    scripts.answers["a"] = Stopped("cap")
    with pytest.raises(Stopped, match="cap"):
        await scripts.run("await parallel([() => workflow('child')])")


async def test_workflow_rejects_what_it_may_not_run(scripts, tmp_path_factory):
    outside = scripts.save("await agent('outside')", "outside.js", ".")
    scripts.save("await workflow('deep')", "deep.js").with_name("link.js").symlink_to(outside)
    scripts.save("await agent('unfit'); Date.now()", "unfit.js")
    scripts.save("nodes: {}", "nodes.yml")
    elsewhere = Scripts(tmp_path_factory.mktemp("elsewhere")).save(
        "await agent('far')", "far.js", "workflows"
    )
    (scripts.root / ".qwen").symlink_to(elsewhere.parents[1])
    paths = [str(outside), ".wf-bot/workflows/../../outside.js", ".wf-bot/workflows/link.js"]
    cases = [([{"scriptPath": path}], "inside the workflow") for path in [*paths, ".qwen/workflows/far.js"]]
    cases += [
        (["deep"], "nests one level"),
        ([".wf-bot/workflows/deep.js"], "no workflow named"),
        (["unfit"], "unfit.js:1: Date.now()"),
        (["nodes"], "runs scripts"),
        ([7], "name, or {scriptPath}"),
        (["deep", None, {"stepId": 1}], "workflow({stepId})"),
    ]
    source = CAUGHT + "return Promise.all(args.map((given) => caught(() => workflow(...given))))"
    messages = await scripts.run(source, [given for given, _ in cases])
    for (_, part), message in zip(cases, messages, strict=True):
        assert part in message
    assert scripts.calls == []
