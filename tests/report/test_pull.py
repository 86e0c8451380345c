from dataclasses import replace

from bot.core.data.changes import By, Change, Entry, File, Verdict
from bot.core.data.sites import Site, Skipped
from bot.core.data.sweeps import Batch, CheckResult, LedgerRow, SiteStatus, Sweep
from bot.report.markdown.escaping import count_bytes
from bot.report.markdown.pull import format_body, format_title


def site(path, shape="call"):
    return Site(f"{path}:1", path, 1, 1, "old()", shape=shape)


def sweep_of(files, model="openai:scripted"):
    """The last file is an agent's and has a shape of its own."""
    changes = [
        Change("base", (Entry(f"f{n}.py", None, File("100644", "b")),), sites=(site(f"f{n}.py"),), by=By.RULE)
        for n in range(files)
    ]
    last = changes[-1]
    changes[-1] = replace(last, by=By.AGENT, summary="Unwrapped it", sites=(site(last.files[0], "odd"),))
    ledger = [LedgerRow(change.sites[0], SiteStatus.MIGRATED, change.by) for change in changes]
    ledger += [LedgerRow(site(f"own{n}.py"), SiteStatus.LEFT, reason="Our own old()") for n in range(files)]
    ledger += [
        LedgerRow(site(f"bad{n}.py"), SiteStatus.FAILED, reason=f"{n} " * 500) for n in range(files // 3)
    ]
    checks = (CheckResult("pytest -q", True, "12 tests pass", uncovered=("f1.py",)),)
    batch = Batch("wf-bot/renew/all", "base", "tip", tuple(changes), checks=checks)
    verdicts = tuple(Verdict(change.id, True, "Right", model) for change in changes)
    skipped = (Skipped("x.min.js", "generated"),)
    return Sweep("renew", "Use new()", tuple(ledger), (batch,), verdicts, skipped, "All alike."), batch


def section(markdown, heading):
    return markdown.split(f"### {heading}")[1].split("###")[0]


def test_a_small_body_tells_everything():
    markdown = format_body(*sweep_of(3))
    assert "**3 sites migrated in 3 files** (2 by a rule, 1 by an agent)" in markdown
    assert "All alike." in section(markdown, "Review")
    assert "| `pytest -q` | 12 tests pass | `f1.py` |" in markdown
    assert "Our own old() — `own0.py:1`, `own1.py:1`, `own2.py:1`" in section(markdown, "Left unchanged (3)")
    assert "`bad0.py:1`" in section(markdown, "Failed")
    assert "generated — `x.min.js`" in markdown
    assert "rare" not in markdown


def test_near_misses_are_counted_and_listed_by_form():
    sweep, batch = sweep_of(1)
    aliased = [replace(site(path, "near: lib.old("), text="lib.old(1)") for path in ("a.py", "b.py")]
    passed = replace(site("c.py", "near: old"), text="map(old, `x`) # @team")
    markdown = format_body(replace(sweep, near_misses=(passed, *aliased)), batch)
    assert "3 near misses to look at." in markdown.split("###")[0]
    assert section(markdown, "Near misses").strip().splitlines()[-2:] == [
        "- `lib.old(1)` — `a.py:1`, `b.py:1`",
        "- `` map(old, `x`) # @team `` — `c.py:1`",
    ]
    assert "ear miss" not in format_body(sweep, batch)


def test_a_large_body_is_short_and_puts_the_doubtful_files_first():
    sweep, batch = sweep_of(3000)
    markdown = format_body(replace(sweep, repaired={"f7.py": "It lost a comment"}), batch)
    assert count_bytes(markdown) < 12_000
    assert section(markdown, "Read first").strip().splitlines() == [
        "- `f7.py`: needed a repair (It lost a comment)",
        "- `f1.py`: not covered by a check",
        "- `f2999.py`: a rare shape on line 1, `old()`; written by an agent, not a rule",
    ]
    assert "and 2,995 more" in markdown
    assert "and 980 more reasons" in markdown


def test_what_nobody_read_or_ran_is_said_plainly():
    sweep, batch = sweep_of(3, model=None)
    markdown = format_body(sweep, replace(batch, checks=()))
    assert "no reviewer read this" in markdown
    assert "No check ran" in markdown
    sweep, batch = sweep_of(3)
    assert "no reviewer read this" not in format_body(sweep, batch)
    assert "no reviewer read this** in `f0.py`." in format_body(
        replace(sweep, verdicts=sweep.verdicts[1:]), batch
    )


def test_a_models_words_do_nothing():
    sweep, batch = sweep_of(3)
    words = "@team fixes #1 <img src=x>"
    ledger = tuple(replace(row, reason=words) for row in sweep.ledger)
    batch = replace(batch, changes=tuple(replace(change, summary=words) for change in batch.changes))
    sweep = replace(sweep, goal=words, synthesis=words, ledger=ledger)
    assert not any(
        live in format_body(replace(sweep, repaired={"f0.py": words}), batch)
        for live in ("@team", "#1", "<img")
    )
    assert not any(live in format_title("{goal}", sweep, batch) for live in ("@team", "#1"))


def test_titles_fit_and_tell_batches_apart():
    sweep, batch = sweep_of(1)
    long = format_title("chore: {goal}", replace(sweep, goal="word " * 99, batches=(batch, batch)), batch)
    assert (long[:11], long[-7:], len(long) <= 256) == ("chore: word", "… (all)", True)


def test_a_failed_checks_output_is_shown_apart_from_the_reason():
    sweep, batch = sweep_of(2)
    output = ["FAILED test_a", *(f"frame {n}" for n in range(50)), "```", "KeyError: '*'"]
    row = LedgerRow(site("bad.py"), SiteStatus.FAILED, reason="\n".join(["The check failed", *output]))
    lines = section(format_body(replace(sweep, ledger=(row,)), batch), "Failed").splitlines()
    assert lines[2:5] == ["- The check failed — `bad.py:1`", "  ````", "  FAILED test_a"]
    assert lines[11:14] == ["  ```", "  KeyError: '*'", "  ````"]


def test_a_failed_repair_is_told_after_the_failure_that_it_was_for():
    sweep, batch = sweep_of(2)
    rows = tuple(LedgerRow(site(path), SiteStatus.FAILED, reason="it timed out") for path in ("a.py", "b.py"))
    repaired = {"a.py": "The check failed", "b.py": "it timed out"}
    body = format_body(replace(sweep, ledger=rows, repaired=repaired), batch)
    assert section(body, "Failed").splitlines()[2:4] == [
        "- The check failed. After a repair: it timed out — `a.py:1`",
        "- it timed out — `b.py:1`",
    ]
