import json
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from bot.core.data.changes import By, Change, Verdict
from bot.core.data.conversation import Conversation, Prompt, Reply, ToolCall, ToolSpec
from bot.core.data.findings import Assessment, Finding, Place, ProofOutcome, Reproduction, Severity
from bot.core.data.sites import Site
from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.core.data.usage import Usage
from bot.core.errors import Status
from bot.journal.checkpoints import RESULT_FIELDS, RESULT_TEXT, SWEEP
from bot.journal.records import EventKind
from bot.report.terminal.findings import assessment_to_json
from tests.crew import MIGRATE, SUITE, Crew, edit, migrating, modules, paths_of
from tests.journals import agent, recorded
from tests.migrate.test_groundwork import GOAL, PLAN, Team
from tests.panel import Panel, marked, module

CHROMIUM = shutil.which("chromium")
HOSTILE = "</script></title><!--<script><img src=x onerror=alert(1)><b>&amp;"
FINDING = Finding("id", "file.ts", 696, 697, Severity.HIGH, "logic", "A plain bug", "", "one\ntwo", "blob")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@contextmanager
def opened(wf):
    """The last run's report, which must load nothing and log no error."""
    url, trouble = f"file://{wf.json('runs', 'report', 'last')['path']}", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.goto(url)
        yield page
    assert not trouble


def fields_of(*findings, **more):
    return assessment_to_json(Assessment("review", "commit", findings, files=3, **more))


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    return page.evaluate(
        "[...document.querySelectorAll('html, .panel')].every((each) => each.scrollWidth <= each.clientWidth)"
    )


def tab(page, name):
    page.click(f"nav >> text={name}")
    page.wait_for_selector(f"nav [aria-current] >> text={name}")


@needs_chromium
def test_a_resumed_migration_shows_its_agents_transcripts_ledger_and_diffs(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew()
    wf.json(*MIGRATE, *model.flags)
    replayed = wf.json("runs", "resume", "last")["agents"]["cached"]

    with opened(wf) as page:
        tab(page, "Agents")
        assert page.locator(".timeline [data-tone=replayed]").count() == replayed >= 2
        page.click("button.link >> text=author:a.py")
        expect(page.locator("dialog")).to_contain_text("new_string: new(")
        page.reload()
        expect(page.locator("dialog")).to_contain_text("new_string: new(")
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()
        assert fits_a_phone(page)
        tab(page, "Ledger")
        assert page.inner_text("tbody").split()[:3] == ["migrated", "a.py:1", "old(1)"]
        tab(page, "Changes")
        assert page.inner_text(".added").strip() == "+value = new(1)"
        assert page.inner_text("details .notice").endswith("approved: Right.")
    assert project.git("status", "--porcelain") == ""


@needs_chromium
def test_a_failed_site_comes_first_with_each_failure_and_links_to_its_change(project, wf, model):
    project.commit(modules("a", "b"))

    def author(request):
        if "b.py is negative" in request.prompt:
            return "I give up."
        return [edit("b.py", "(1)", "(-1)")] * ("b.py" in paths_of(request)) + migrating(request)

    model.answer = Crew(author)
    result = wf.json(*MIGRATE, "--check", SUITE, *model.flags, code=1)

    with opened(wf) as page:
        assert page.inner_text("main h2") == "Failed sites, for a person to do (1)"
        first, last = page.locator("ol li").all_inner_texts()
        assert "b.py is negative" in first and last == result["sites"][1]["reason"]
        assert fits_a_phone(page)
        page.click("text=Show the change")
        assert page.inner_text("dialog header .badge") == "failed"
        assert "b.py is negative" in page.inner_text("dialog .notice")
        assert page.locator("dialog [data-tone=approved]").count() == 0
        page.click("dialog >> text=author:a.py +1")
        expect(page.locator("dialog .links")).to_have_text("Wrotea.pyb.py")
        page.click("text=Close")
        page.wait_for_url(lambda url: "?" not in url)
        expect(page.locator("dialog")).to_be_hidden()


@needs_chromium
def test_near_misses_are_on_the_first_tab_as_text(project, wf):
    project.commit({"a.py": f"old(1)\nmap(old, {HOSTILE!r})\n"})
    wf.json("migrate", "Call new", "--pattern", "old($A)", "--rewrite", "new($A)", "--lang", "python")

    with opened(wf) as page:
        expect(page.get_by_text("Near misses")).to_be_visible()
        expect(page.locator("tr", has_text="a.py:2")).to_contain_text(f"map(old, {HOSTILE!r})")


@needs_chromium
def test_a_plan_shows_its_decisions_and_its_groundwork(project, wf, model):
    project.commit(modules("a"))
    model.answer = Team(PLAN)
    wf.json(*GOAL, *model.flags)

    with opened(wf) as page:
        tab(page, "Plan")
        for part in "Import nothing.", "Write new() in helper.py.", "+def new(x):", "author:first commit":
            assert part in page.inner_text("main")
        tab(page, "Changes")
        assert page.locator("summary code").all_inner_texts() == ["a.py", "helper.py"]


@needs_chromium
def test_findings_show_their_code_places_and_proof_and_can_be_searched(project, wf):
    proof = Reproduction(ProofOutcome.PASSES_ON_BASE, "t.sh", "exit 1", "sh t.sh", "got 2")
    proven = replace(FINDING, suggestion="three", also=(Place("b.ts", 4, 4, "four"),), reproduction=proof)
    with recorded(project, "review") as journal:
        other = replace(FINDING, path="c.ts", severity=Severity.LOW)
        journal.checkpoints.put(RESULT_FIELDS, fields_of(proven, other))

    with opened(wf) as page:
        assert page.locator(".removed, .added").all_text_contents() == ["696 -one", "697 -two", "    +three"]
        for part in "file.ts:696-697", "b.ts:4", "four", "Proven: ", "$ sh t.sh\ngot 2":
            assert part in page.inner_text("details")
        for query in "high", "file.ts:697":
            page.fill("input", query)
            assert page.inner_text("output") == "1 of 2 findings"
        page.reload()
        assert (page.input_value("input"), page.inner_text("output")) == ("file.ts:697", "1 of 2 findings")


@needs_chromium
def test_a_clean_review_says_so_and_the_costs_of_its_attempts_add_up(project, wf):
    with recorded(project, "review") as journal:
        journal.record.earlier = Usage(1, 100, cost_usd=0.54)
        journal.record.usage = Usage(2, 300, cache_read_tokens=200, cost_usd=1.14)
        agent(journal, 1, phase="Find", usage=journal.record.usage)
        journal.checkpoints.put(RESULT_FIELDS, fields_of())

    with opened(wf) as page:
        assert page.inner_text("main .notice") == "No findings. Covered 3 of 3 files."
        assert "50% of input from the cache" in page.inner_text(".figures")
        tab(page, "Agents")
        assert page.locator(".pair [data-heading=Cost]").all_inner_texts() == ["$1.14", "$0.54", "$1.68"] * 2


@needs_chromium
def test_a_large_hostile_run_is_paged_filtered_and_stays_text(project, wf):
    with recorded(project) as journal:
        journal.record.title = HOSTILE
        journal.add_event(EventKind.LOG, HOSTILE)
        call = agent(journal, 1, "failed", label=HOSTILE, phase=HOSTILE, error=HOSTILE)
        said = [Prompt(HOSTILE + "\ud800"), Reply(HOSTILE, (ToolCall("c", HOSTILE, HOSTILE),))]
        journal.end_call(call, None, Conversation(HOSTILE, [ToolSpec(HOSTILE, "", {})], said))
        sites = [Site(f"m{n}.py:1", f"m{n}.py", 1, 1, HOSTILE) for n in range(10_000)]
        ledger = [LedgerRow(site, SiteStatus.MIGRATED, By.RULE) for site in sites[:-1]]
        ledger.append(LedgerRow(sites[-1], SiteStatus.FAILED, None, HOSTILE))
        change = Change("base", (), summary=HOSTILE)
        journal.add_change(change)
        journal.add_verdicts("k", [Verdict(change.id, False, HOSTILE, "model")])
        batch = Batch(HOSTILE, "base", "commit", (change,), pr="javascript:alert(1)")
        journal.checkpoints.put(SWEEP, Sweep("name", HOSTILE, tuple(ledger), (batch,)))
        texts = dict.fromkeys(["path", "category", "title", "body", "quote", "suggestion"], HOSTILE)
        journal.checkpoints.put(RESULT_FIELDS, fields_of(replace(FINDING, **texts)))

    with opened(wf) as page:
        assert HOSTILE[:40] in page.title()
        for name in "Findings", "Summary", "Changes", "Output", "Agents":
            tab(page, name)
            assert HOSTILE in page.inner_text("main")
            assert page.locator("img, b, main a").count() == 0
        page.click(".bar")
        assert page.inner_text("dialog").count(HOSTILE) == 8
        page.keyboard.press("Escape")
        page.wait_for_url("**#agents")
        tab(page, "Ledger")
        page.click(".more")
        assert page.inner_text(":focus .site") == "m100.py:1"
        assert page.locator("tbody tr").count() == 200
        page.fill("input", "M999")
        assert page.inner_text("output") == "11 of 10,000 sites"
        page.select_option("[name=status]", "failed")
        assert page.locator("tbody .site").all_inner_texts() == ["m9999.py:1"]


def audit(project, status=Status.DONE, **fields):
    with recorded(project, "audit", status) as journal:
        call = agent(journal, 1, "failed", label="refute:SECRET", error="SECRET")
        journal.end_call(call, None, Conversation("", [], [Prompt("SECRET")]))
        journal.add_event(EventKind.LOG, "SECRET")
        journal.add_change(Change("base", (), summary="SECRET"))
        journal.checkpoints.put(RESULT_TEXT, "SECRET")
        journal.checkpoints.put(RESULT_FIELDS, fields)


def page_of(wf, *options):
    wf.json("runs", "report", "last", "--out", "out/run.html", *options)
    return (wf.folder / "out/run.html").read_text()


def test_a_withheld_finding_stays_out_with_all_that_tells_of_it(project, wf):
    audit(project, **fields_of(FINDING, withheld=1))

    assert "SECRET" not in page_of(wf)
    assert "A plain bug" in page_of(wf)
    assert "SECRET" in page_of(wf, "--reveal")


def test_a_public_audits_security_finding_is_in_no_part_of_its_page(project, wf, model, monkeypatch):
    project.commit({"vault.py": module("unlock", bugs=["unlock"])})
    model.answer = Panel(finder=lambda request: marked(request, category="security"))
    with monkeypatch.context() as patch:
        patch.setenv("GITHUB_ACTIONS", "true")
        assert wf.json("audit", *model.flags)["withheld"] == 1

    for telling in "vault.py", "unlock", "Divides by zero":
        assert telling not in page_of(wf)
        assert telling in page_of(wf, "--reveal")


@pytest.mark.parametrize("event", [{"repository": {"private": False}}, {"repository": {"private": True}}, {}])
def test_ci_withholds_a_stopped_audit_unless_the_repository_is_private(project, wf, home, monkeypatch, event):
    audit(project, Status.STOPPED)
    (home / "event.json").write_text(json.dumps(event))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(home / "event.json"))

    assert ("SECRET" in page_of(wf)) == (event == {"repository": {"private": True}})


def test_a_place_that_cannot_be_written_is_named(project, wf):
    audit(project)
    project.write({"file": ""})

    assert "Cannot write" in wf.json("runs", "report", "last", "--out", "file/run.html", code=2)["error"]


@needs_chromium
def test_a_migration_of_many_repositories_opens_on_their_table(project, github, wf):
    project.commit(modules("a"))
    github.host(project)
    project.write({"repos.txt": "acme/widgets\nacme/gone\n"})
    wf.json(*MIGRATE, "--rewrite", "new($A)", "--repos", "repos.txt", "--pr", code=1)
    wf.json("status", "call-new")

    with opened(wf) as page:
        done, missing = page.locator("tbody tr").all_inner_texts()
        assert all(words in done for words in ("acme/widgets", "1 migrated", "review: waiting", "Not tested"))
        assert "does not exist" in missing
        assert fits_a_phone(page)
