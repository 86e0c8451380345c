"""How files are shared among authors, and that each file is still judged on its own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.sites import Site
from bot.migrate.editing.sizing import ONE_CONTEXT, measure_work, share_among_authors
from tests.crew import (
    BRANCH,
    MIGRATE,
    Crew,
    asked,
    change_ids,
    done,
    edit,
    migrating,
    modules,
    path_of,
    paths_of,
    rejecting,
    site_ids,
    statuses,
    verdicts,
)
from tests.fakes.model import call, output, say
from tests.jobs.sweeps import files_of, reasons


def test_fourteen_small_edits_take_three_requests(project, wf, model):
    project.commit(modules(*(f"m{n:02}" for n in range(14))))
    model.answer = Crew()

    result = wf.json(*MIGRATE, *model.flags)

    assert set(statuses(result).values()) == {"migrated"} and result["usage"]["requests"] == 3
    assert len(change_ids(asked(model, "reviewer")[0])) == 14


def test_one_authors_files_are_gated_judged_and_dropped_one_by_one(project, wf, model):
    project.commit(modules("broken", "good", "rejected", "skipped"))
    text = {"broken.py": "new((", "good.py": "new(", "rejected.py": "new(-", "skipped.py": "new("}

    def author(request):
        paths = paths_of(request) if request.turn == 1 and "<diff>" not in request.prompt else []
        paths = [path for path in paths if path != "skipped.py" or len(paths) == 1]
        return [*(edit(path, "old(", text[path]) for path in paths), done()]

    model.answer = Crew(author, lambda request: rejecting(request, "(-", "Sign."))
    result = wf.json(*MIGRATE, *model.flags, code=1)

    assert files_of(result) == {"all": ["good.py", "skipped.py"]}
    failed = reasons(result, "failed")
    assert "gate syntax" in failed["broken.py"] and "Sign." in failed["rejected.py"]
    assert wf.json("migrate", "--resume", "last", code=1)["sites"] == result["sites"]


def test_work_that_needs_another_file_stays_one_change(project, wf, model):
    project.commit(modules("a", "b"))
    helper = call("write_file", file_path="helper.py", content="def new(x):\n    return x\n")
    model.answer = Crew(lambda r: [*migrating(r)[:-1], helper, done(also_changed=["helper.py"])])

    result = wf.json(*MIGRATE, "--max-files", 1, *model.flags)

    assert len(change_ids(asked(model, "reviewer")[0])) == 1
    assert list(files_of(result).values()) == [["a.py", "b.py", "helper.py"]]


def test_a_file_is_not_published_without_the_definition_that_its_author_put_in_another(project, wf, model):
    project.commit(modules("a", "b"))

    def author(request):
        if "<diff>" in request.prompt:
            return done()
        if len(paths_of(request)) == 1:
            return migrating(request)
        define = edit("a.py", "value = old(", "def shim(x):\n    return -x\nvalue = shim(")
        return [define, edit("b.py", "value = old(", "from a import shim\nvalue = shim("), done()]

    model.answer = Crew(author, lambda request: rejecting(request, "return -x"))
    wf(*MIGRATE, *model.flags)

    assert project.show(BRANCH, "b.py") == b"value = new(1)\n"


def test_small_files_that_a_rule_partly_did_share_an_author(project, wf, model):
    project.commit({f"{name}.py": "x = old(1)\ny = old(1, 2)\n" for name in "abc"})
    rules = "rules: [{pattern: 'old($A)', rewrite: 'new($A)'}]\n"
    project.write({"r.yml": f"goal: Call new\nlangs: [python]\npatterns: ['old($$$A)']\n{rules}"})
    model.answer = Crew()

    result = wf.json("migrate", "--recipe", "r.yml", *model.flags)

    assert len(asked(model, "author")) == 1 and len(change_ids(asked(model, "reviewer")[0])) == 3
    assert [(site["status"], site["by"]) for site in result["sites"]] == [
        ("migrated", "rule"),
        ("migrated", "agent"),
    ] * 3


def test_a_renamed_file_is_a_change_of_its_own(project, wf, model):
    project.commit({"a.js": "let a = 1\n", "b.js": "let b = 2\n"})
    moves = [call("move_file", file_path=f"{name}.js", new_path=f"{name}.ts") for name in "ab"]
    model.answer = Crew(lambda _: [*moves, done()])

    wf.json("migrate", "Call new", "--path", "*.js", *model.flags)

    assert len(change_ids(asked(model, "reviewer")[0])) == 2
    assert project.git("ls-tree", "--name-only", BRANCH).split() == ["a.ts", "b.ts"]


def test_a_model_that_gets_nowhere_is_not_paid_for_every_file(project, wf, model):
    project.commit(modules(*"abcdefgh"))
    model.answer = Crew(lambda _: say("No."))

    result = wf.json(*MIGRATE, *model.flags, code=1)

    assert result["agents"]["dispatched"] == 3
    assert {why[:9] for why in reasons(result, "failed").values()} == {"the model"}
    assert set(statuses(result).values()) == {"failed"}


def test_coupled_files_go_to_one_author_as_one_change(project, wf, model, author_per_file):
    project.commit(modules("a", "lib/b", "c"))
    project.write({"r.yml": "goal: Call new\ngrep: ['old\\(']\ngroups: [[a.py, 'lib/*']]\n"})
    model.answer = Crew()

    wf.json("migrate", "--recipe", "r.yml", *model.flags)

    assert sorted(map(paths_of, asked(model, "author"))) == [["a.py", "lib/b.py"], ["c.py"]]


def test_the_reviewer_of_dependent_changes_sees_them_together(project, wf, model, author_per_file):
    project.commit(modules("a", "b"))
    model.answer = Crew(lambda r: migrating(r) if site_ids(r) else done())

    wf.json(*MIGRATE, "--atomic", *model.flags)

    assert len(change_ids(asked(model, "reviewer")[0])) == 2


def test_a_reviewer_can_read_the_changes_that_it_does_not_judge(project, wf, model, author_per_file):
    project.commit(modules("a", "b"))
    seen = []

    def reviewer(request):
        if len(change_ids(request)) == 2:
            first, second = change_ids(request)
            answers = [{"change": first, "approved": False, "reason": "Again."}]
            return output({"verdicts": [*answers, {"change": second, "approved": True, "reason": "Right."}]})
        if request.turn == 1:
            return call("read_file", file_path="b.py")
        seen.append(request.results[-1])
        return verdicts(request)

    def author(request):
        if "Again." in request.prompt:
            return [edit("a.py", "(1)", "(+1)"), done()]
        return migrating(request) if site_ids(request) else done()

    model.answer = Crew(author, reviewer)
    wf.json(*MIGRATE, "--atomic", *model.flags)

    assert "new(1)" in seen[0]


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 50))
def test_every_file_has_one_author_and_no_share_is_too_large(counts, max_files):
    files = [
        [Site(f"f{n}:{line}", f"f{n}", line, line, "old(1)") for line in range(1, 10 * count, 10)]
        for n, count in enumerate(counts)
    ]

    groups = share_among_authors(range(len(files)), files.__getitem__, max_files)

    assert sorted(n for group in groups for n in group) == list(range(len(files)))
    for group in groups:
        size = measure_work([site for n in group for site in files[n]])
        assert len(group) == 1 or (len(group) <= max_files and size.fits(ONE_CONTEXT))


@pytest.mark.parametrize("atomic", [(), ("--atomic",)])
def test_repairs_of_shared_files_that_pass_the_agent_cap_lose_no_site(
    project, wf, model, monkeypatch, atomic
):
    monkeypatch.setenv("WF_BOT_MAX_AGENTS", "28")
    monkeypatch.setenv("WF_BOT_FILES_PER_AUTHOR", "3")
    project.commit(modules(*"abcdefghi"))

    def author(request):
        if "<diff>" in request.prompt:
            return [edit(path_of(request), "new(", "new(+"), done()]
        return migrating(request) if site_ids(request) else done()

    def reviewer(request):
        shown = zip(change_ids(request), request.prompt.split('<change id="')[1:], strict=True)
        answers = [
            {"change": each, "approved": "(++" in diff or "new(" not in diff, "reason": "More."}
            for each, diff in shown
        ]
        return output({"verdicts": answers})

    model.answer = Crew(author, reviewer)
    result = wf.json(*MIGRATE, *atomic, *model.flags)

    assert set(statuses(result).values()) == {"migrated"}
    assert len([request for request in asked(model, "author") if site_ids(request)]) == 3 + 9 * 2
