import asyncio

import pytest

from bot.core.errors import Refused, RunError, Stopped
from bot.workflow.js.driver import MAX_ARGS_BYTES
from bot.workflow.js.realm import MAX_DEPTH
from tests.workflow.scripts import Scripts


@pytest.fixture
def scripts(tmp_path):
    return Scripts(tmp_path)


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


async def test_the_clock_and_dice_throw_through_any_alias(scripts):
    messages = await scripts.run("""const D = Date, { random } = Math;
      return Promise.all([() => D(), () => new D(0), () => D.now(), () => D.parse(""), () => D.UTC(1), random,
        () => globalThis["Da" + "te"].now(), () => Reflect.construct(D, []), () => eval("new Date()"),
        () => new D.prototype.constructor(), () => agent.constructor("return Math.random()")(),
      ].map(async (f) => { try { return await f() } catch (e) { return e.message } }))""")
    assert ["is not allowed" in message for message in messages] == [True] * 11


async def test_a_script_sees_the_stated_globals_and_nothing_of_the_host(scripts):
    absent = "require process fetch setTimeout std os performance WeakRef FinalizationRegistry Atomics"
    absent += (
        " SharedArrayBuffer queueMicrotask send ask outbox receive take dialects Error.prepareStackTrace"
    )
    source = "return [Object.keys(globalThis), args.filter((name) => eval(`typeof ${name}`) !== 'undefined')]"
    added, present = await scripts.run(source, absent.split())
    stated = {"phase", "log", "agent", "parallel", "pipeline", "workflow", "args", "budget", "console"}
    assert (set(added), present) == (stated, [])


async def test_a_script_that_replaces_built_ins_does_not_break_its_calls(scripts):
    source = "JSON.stringify = JSON.parse = Array.prototype.push = Promise = null; return agent('a')"
    assert await scripts.run(source) == "a"


async def test_nul_crosses_whole_and_a_lone_surrogate_leaves_as_a_replacement(scripts):
    text = "a\0\n\n\u2028😀\\ud800"
    scripts.answers["lone"] = "\udc80"
    source = "log(args); return [await agent(args), args.length, (await agent('lone')).charCodeAt(0)]"
    assert await scripts.run(source, text + "\ud800") == [text + "\ufffd", 14, 0xDC80]
    assert scripts.lines == scripts.prompts[:1] == [text + "\ufffd"]


@pytest.mark.parametrize(
    ("source", "place"),
    [
        ("log(1); try { for (;;); } catch {}", ":2"),
        ("try { /(a+)+$/.test('a'.repeat(64) + '!') } catch {}", ":2"),
        ("for (;;) try { await null } catch {}", ""),
        ("new Promise(() => { for (;;); }).catch(() => {}); return 1", ""),
        ("for (;;) new Promise(() => { for (;;); })", ""),
        ("for (;;) await agent('').catch(() => {})", ""),
        ("for (;;) await agent('stop').catch(() => {})", ""),
    ],
)
async def test_a_script_that_spins_is_ended(scripts, source, place):
    scripts.answers["stop"] = Stopped("cap")
    with pytest.raises(RunError, match=rf"main\.js{place}.* computed for 0\.03 s"):
        await scripts.run("\n" + source, script_seconds=0.03)


async def test_a_script_that_is_ended_keeps_its_log_and_spends_nothing_more(scripts):
    with pytest.raises(RunError, match="computed for"):
        await scripts.run("log('before'); for (;;) agent('a')", script_seconds=0.03)
    assert (scripts.lines, scripts.calls) == (["before"], [])


@pytest.mark.parametrize("call", ["f()", "try { f() } catch {}", "await parallel([f])"])
async def test_deep_recursion_ends_the_run_even_when_caught(scripts, call):
    with pytest.raises(RunError, match=r"main\.js.* overflowed its stack"):
        await scripts.run(f"const f = () => f() + 1; {call}; return 1")


async def test_ordinary_recursion_has_room(scripts):
    assert await scripts.run("const f = (n) => n && f(n - 1) + 1; return f(3000)") == 3000


async def test_a_memory_bomb_ends_the_run_even_when_caught(scripts):
    with pytest.raises(RunError, match="out of memory: its limit is 512 MiB"):
        await scripts.run(
            "try { for (const a = []; ; ) a.push(new Uint8Array(1e7).fill(1)) } catch {} return 1"
        )


async def test_each_result_starts_the_scripts_time_afresh(scripts):
    source = "for (let i = 0; i < 10000; i++) await agent('a'); return budget.spent()"
    assert await scripts.run(source, script_seconds=0.1) == 100000


async def test_a_spinning_script_leaves_the_loop_free_and_can_be_cancelled(scripts):
    run = asyncio.create_task(scripts.run("await agent('a'); for (;;);", script_seconds=600))
    while not scripts.tokens:
        await asyncio.sleep(0.01)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run


async def test_args_of_a_hundred_thousand_sites(scripts):
    sites = [{"id": f"a.py:{n}", "path": "a.py", "line": n, "text": "x" * 200} for n in range(100_000)]
    assert await scripts.run("return [args.length, args.at(-1)]", sites) == [100_000, sites[-1]]


async def test_args_past_a_limit_are_refused(scripts):
    assert await scripts.run("return args", nested(MAX_DEPTH)) == nested(MAX_DEPTH)
    cases = [(nested(MAX_DEPTH + 1), "nested"), (nested(50_000), "nested"), (float("nan"), "not JSON")]
    for args, reason in [*cases, ("x" * MAX_ARGS_BYTES, "limit of 64 MiB")]:
        with pytest.raises(Refused, match=reason):
            await scripts.run("return 1", args)


async def test_a_result_past_the_nesting_limit_fails_the_run(scripts):
    with pytest.raises(RunError, match="nested more than 100"):
        await scripts.run("return [args]", nested(MAX_DEPTH))
