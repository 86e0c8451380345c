"""What a job can cost when nobody sets a limit."""

import itertools
import re

import pytest

from tests.crew import BRANCH, MIGRATE, Crew, done, edit, migrating, path_of, statuses, verdicts
from tests.fakes.model import call, costing, cut, hang, output, refusal, say, status, token_limit, turns
from tests.graphs import saved
from tests.panel import Panel, asked, marked, module, places

JOBS = {"migrate": MIGRATE, "review": ("review", "--base", "HEAD~1"), "audit": ("audit",)}
LONG = "".join(f"A line of prose that takes some room, number {number}.\n" for number in range(1000))
MILLION = 1_000_000


def commit_modules(project, count, lines=0):
    """With 600 `lines`, each file is a unit of its own in a review."""
    project.commit({"notes.txt": LONG})
    padding = "".join(f"padding_for_the_unit_{number} = 0\n" for number in range(lines))
    project.commit({f"m{number:02}.py": f"value = old({number})\n{padding}" for number in range(count)})


def number_in(text, pattern):
    return int(re.search(pattern, text)[1].replace(",", ""))


def tokens_of(usage):
    return usage["input_tokens"] + usage["output_tokens"]


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(("files", "lines"), [(1, 0), (12, 600)])
def test_a_model_that_repeats_itself_costs_at_most_five_forecasts(project, wf, model, job, files, lines):
    commit_modules(project, files, lines)
    model.answer = lambda _: call("read_file", file_path="notes.txt")

    ran = wf(*JOBS[job], *model.flags, "--json")

    assert ran.code == 1 and "went in circles" in ran.out
    assert tokens_of(ran.json["usage"]) <= 5 * number_in(ran.err, r"([\d,]+) tokens")


@pytest.mark.parametrize("job", JOBS)
def test_a_job_stops_at_the_budget_in_its_plan_and_a_plain_resume_goes_on(project, wf, model, job):
    commit_modules(project, 2, 150 if job == "review" else 0)  # A small review has only one finder.
    budget = number_in(wf(*JOBS[job], *model.flags, "--dry-run").out, r"Budget: ([\d,]+) tokens by default")
    model.answer = lambda request: costing(budget, 0, Panel()(request))

    stopped = wf(*JOBS[job], *model.flags, "--concurrency", 1)

    assert (stopped.code, len(model.requests)) == (3, 1)
    assert f"Budget: {budget:,} tokens" in stopped.err
    assert f"default budget of {budget:,} tokens is spent. A resume gets a new one" in stopped.err
    model.answer = Panel()
    assert wf("runs", "resume", "last").code == 0


@pytest.mark.parametrize("job", JOBS)
def test_the_default_budget_grows_with_the_forecast(project, wf, model, job):
    commit_modules(project, 12, 600)
    plan = wf(*JOBS[job], *model.flags, "--dry-run").out
    forecasts = (number_in(plan, r"Budget: ([\d,]+)") - 5 * MILLION) / number_in(plan, r"([\d,]+) tokens")
    assert forecasts == 20


def test_a_limit_of_the_users_replaces_the_default(project, wf, model):
    commit_modules(project, 1)
    model.answer = lambda request: costing(10 * MILLION, 0, Crew()(request))
    ran = wf(*MIGRATE, *model.flags, "--budget", "100m")
    assert ran.code == 0 and "Budget: 100,000,000 tokens." in ran.err


def test_the_scout_has_a_budget_before_there_is_a_forecast(project, wf, model):
    commit_modules(project, 1)
    model.answer = lambda request: costing(3 * MILLION, 0, call("grep_search", pattern=f"{request.turn}"))
    assert "default budget of 5,000,000" in wf.json("migrate", "Call new", *model.flags, code=3)["error"]
    assert len(model.requests) == 2


def test_a_script_has_a_default_budget_and_sees_no_total(project, wf, model):
    script = 'log(`${budget.total} ${budget.remaining()}`); for (let n = 0; ; n++) await agent("Go " + n);'
    project.commit({"loop.js": script})
    model.answer = lambda _: costing(5 * MILLION, 0)

    assert "Budget: 25,000,000 tokens by default" in wf("run", "loop.js", *model.flags, "--dry-run").out
    result = wf.json("run", "loop.js", *model.flags, code=3)

    assert (result["log"], len(model.requests)) == (["null Infinity"], 5)


@pytest.mark.parametrize("broken", [cut(), hang(), hang("half a reply")], ids=["cut", "silent", "stalled"])
def test_replies_that_break_count_against_the_budget(project, wf, model, broken):
    project.commit({"one.js": 'return await agent("Go", {stallMs: 200});'})
    model.answer = lambda _: broken

    result = wf.json("run", "one.js", *model.flags, "--budget", 100, code=3)

    assert "budget of 100 tokens" in result["error"]
    assert result["usage"]["input_tokens"] == sum(request.size // 4 for request in model.requests)


def test_a_request_that_is_turned_away_costs_nothing(project, wf, model):
    project.commit({"one.js": 'return await agent("Go");'})
    model.answer = lambda _: status(500) if len(model.requests) == 1 else costing(70, 7)
    assert tokens_of(wf.json("run", "one.js", *model.flags)["usage"]) == 77


@pytest.mark.parametrize(("job", "first", "total"), [("review", 9, 20), ("audit", 13, 30)])
def test_finders_that_keep_failing_stop_the_job_and_a_resume_goes_on(project, wf, model, job, first, total):
    commit_modules(project, 10, 600)
    model.answer = Panel(finder=lambda _: refusal("Not today."))

    result = wf.json(*JOBS[job], *model.flags, "--concurrency", 1, code=1)

    assert re.search("finder agents did not succeed.*Not today", result["error"])
    assert len(model.requests) == result["agents"]["failed"] == first
    assert (len(result["unreviewed"]), result["coverage"]["reviewed"]) == (10, 0)
    assert wf.json("runs", "resume", "last", code=1)["agents"]["failed"] == total


def test_verifiers_that_keep_failing_stop_an_audit_although_its_finders_answer(project, wf, model):
    padding = "padding_for_the_unit = 0\n" * 700
    project.commit({f"m{number}.py": module("f", bugs="f") + padding for number in range(8)})
    model.answer = Panel(verifier=lambda _: refusal())
    assert "verifier agents" in wf.json("audit", *model.flags, "--concurrency", 1, code=1)["error"]
    assert len(asked(model, "verifier")) == 5


def test_a_few_failures_do_not_stop_an_audit(project, wf, model):
    commit_modules(project, 10, 600)
    project.commit({"z.py": module("f", bugs="f")})
    model.answer = Panel(finder=lambda it: refusal() if re.search(r'"m0[02468]', it.prompt) else marked(it))

    result = wf.json("audit", *model.flags, "--concurrency", 1, code=1)

    assert places(result) == ["z.py:2"] and "not reviewed" in result["error"]


def fails_after(good):
    return lambda request: migrating(request) if int(path_of(request)[1:3]) < good else output({})


@pytest.mark.parametrize(("files", "good"), [(12, 0), (30, 6)], ids=["with no pilot", "after its pilot"])
@pytest.mark.usefixtures("author_per_file")
def test_authors_that_keep_failing_stop_a_sweep_which_keeps_what_is_verified(project, wf, model, files, good):
    commit_modules(project, files)
    model.answer = Crew(author=fails_after(good))

    result = wf.json(*MIGRATE, "--no-learn", *model.flags, "--concurrency", 1, code=1)

    assert "author agents did not succeed" in result["error"]
    found = list(statuses(result).values())
    assert [found.count(each) for each in ("migrated", "failed", "pending")] == [good, 5, files - good - 5]
    assert [batch["branch"] for batch in result["batches"]] == [BRANCH] * bool(good)


@pytest.mark.usefixtures("author_per_file")
def test_a_sweep_stops_when_every_change_is_rejected_to_the_end(project, wf, model):
    def author(request):
        return [edit(path_of(request), "value", "value_"), edit(path_of(request), "old(", "new("), done()]

    def repairer(request):
        return author(request)[::2] if "rejected" in request.prompt else author(request)

    commit_modules(project, 8)
    model.answer = Crew(author=repairer, reviewer=lambda request: verdicts(request, False, "Wrong."))

    result = wf.json(*MIGRATE, *model.flags, "--concurrency", 1, code=1)

    assert "rejected 3 times: Wrong." in result["error"]
    assert len(asked(model, "reviewer")) == 5 * 3 and not result["batches"]


def test_a_planner_that_repeats_itself_ends_ask(project, wf, model):
    commit_modules(project, 1)
    model.answer = lambda _: call("read_file", file_path="notes.txt")
    ran = wf("ask", "check the modules", "--yes", *model.flags)
    assert (ran.code, len(model.requests)) == (1, 4) and "went in circles" in ran.err


def test_a_graph_stops_at_the_default_budget(project, wf, model):
    project.commit(saved({"each": {"for_each": {"from": "args.all", "max_items": 9}}}, args={"all": {}}))
    model.answer = lambda _: costing(10 * MILLION, 0)
    flags = "--args", '{"all": [1, 2, 3, 4, 5]}', "--concurrency", 1
    assert "default budget" in wf.json("run", "g", *flags, *model.flags, code=3)["error"]
    assert len(model.requests) == 3


def test_the_fixes_of_a_review_have_a_budget_and_its_findings_are_kept(project, wf, model):
    project.commit({"a.py": module("f")})
    project.commit({"a.py": module("f", bugs="f")})
    model.answer = Panel(author=lambda _: costing(10 * MILLION, 0, call("read_file", file_path="a.py")))

    result = wf.json(*JOBS["review"], "--fix", *model.flags, code=3)

    assert "default budget" in result["error"] and places(result) == ["a.py:2"]
    assert len(asked(model, "author")) == 1


def read(number, **more):
    return call("read_file", file_path=f"{number}.txt", **more)


def commit_notes(project, size):
    project.commit({f"{number}.txt": LONG[:size] for number in range(10)})


CYCLES = {
    "three paged files": (len(LONG), lambda n: read(n % 3)),
    "three whole files": (27_000, lambda n: read(n % 3)),
    "ten small files": (1500, lambda n: read(n % 10)),
    "ten files in each reply": (27_000, lambda n: [read(number) for number in range(10)]),
    "ranges of one file": (len(LONG), lambda n: read(0, offset=100 * (n % 10), limit=100)),
    "searches": (27_000, lambda n: call("grep_search", pattern=f"number {n % 5}")),
    "one sentence": (1, lambda n: token_limit("Let me look at the file again. " * 1000)),
}


@pytest.mark.parametrize(
    ("job", "cycle"),
    [
        *((job, "three whole files") for job in JOBS),
        *zip(itertools.cycle(JOBS), (name for name in CYCLES if name != "three whole files")),
    ],
)
def test_a_model_that_cycles_costs_at_most_five_forecasts(project, wf, model, job, cycle):
    size, answer = CYCLES[cycle]
    commit_notes(project, size)
    commit_modules(project, 3)  # Each would get an author of its own after the one that they share.
    model.answer = lambda request: answer(request.turn)

    ran = wf(*JOBS[job], *model.flags, "--json")

    assert ran.code == 1 and "went in circles" in ran.out
    assert tokens_of(ran.json["usage"]) <= 5 * number_in(ran.err, r"([\d,]+) tokens")


READS = [read(number) for number in range(10)]
ANSWERS = {
    "asks with its calls": [call("resume_reading"), *READS],
    "asks after its calls": [*READS, call("resume_reading")],
    "only asks": call("resume_reading"),
    "asks in prose": say("I need those files."),
    "gives up": output({"findings": []}),
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_a_finder_that_reacts_to_a_held_back_read_gets_all_that_it_wants(project, wf, model, answer):
    def finder(request):
        if request.turn == 2:
            return ANSWERS[answer]
        return marked(request) if request.text.count("number 400.") >= 10 else READS

    commit_notes(project, 27_000)
    project.commit({"a.py": module("f", bugs="f")})
    model.answer = Panel(finder=finder)

    result = wf.json(*JOBS["review"], *model.flags)

    assert places(result) == ["a.py:2"]
    assert "resume_reading" in asked(model, "finder")[0].tools
    assert "call resume_reading" in asked(model, "finder")[1].last


def test_once_an_agent_has_read_on_and_finished_later_ones_are_not_asked(project, wf, model):
    def reading_first(finish):
        def answer(request):
            if request.text.count("number 400.") >= 10:
                return finish(request)
            return READS if request.turn == 1 else [call("resume_reading"), *READS]

        return answer

    commit_notes(project, 27_000)
    commit_modules(project, 1)
    model.answer = Crew(author=reading_first(migrating), reviewer=reading_first(verdicts))

    assert statuses(wf.json(*MIGRATE, *model.flags)) == {"m00.py:1": "migrated"}
    assert (len(asked(model, "author")), len(asked(model, "reviewer"))) == (3, 2)


def test_an_author_that_needs_no_more_keeps_its_edit_and_hands_it_in_again(project, wf, model):
    commit_notes(project, 27_000)
    commit_modules(project, 1)
    model.answer = Crew(author=turns(READS, [edit("m00.py", "old(", "new("), done()], done()))
    assert statuses(wf.json(*MIGRATE, *model.flags)) == {"m00.py:1": "migrated"}
    assert len(asked(model, "author")) == 3


def test_the_files_of_an_author_in_circles_are_still_done_by_others(project, wf, model):
    commit_notes(project, 27_000)
    commit_modules(project, 3)
    model.answer = Crew(
        author=lambda it: read(it.turn % 3) if "m00.py, m01.py" in it.prompt else migrating(it)
    )

    assert set(statuses(wf.json(*MIGRATE, *model.flags)).values()) == {"migrated"}


@pytest.mark.parametrize("setting", ["budget: 900m", "default_budget: 900m"])
def test_only_a_trusted_repository_raises_the_default_budget(project, wf, model, monkeypatch, setting):
    project.commit({".wf-bot/config.yml": setting, "two.js": "await agent('a'); await agent('b');"})
    model.answer = lambda _: costing(30 * MILLION, 0)

    assert "default budget of 25,000,000" in wf.json("run", "two.js", *model.flags, code=3)["error"]

    monkeypatch.setenv("WF_BOT_TRUSTED", str(project.root))
    assert wf("run", "two.js", *model.flags).code == 0


def test_the_default_budget_of_a_graph_grows_with_its_agents(project, wf, model):
    project.commit(saved({"each": {"for_each": {"from": "args.all", "max_items": 500}}}, args={"all": {}}))
    flags = "--args", '{"all": [1, 2, 3]}', "--concurrency", 1, *model.flags
    model.answer = lambda _: costing(20 * MILLION, 0)

    assert number_in(wf("run", "g", *flags, "--dry-run").out, r"Budget: ([\d,]+)") > 50 * MILLION
    assert wf("run", "g", *flags).code == 0
