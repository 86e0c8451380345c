"""What happens after the first round: new errors, the agent on the whole tree, and the final ledger."""

import re

from tests.crew import (
    BRANCH,
    MIGRATE,
    Crew,
    asked,
    done,
    edit,
    migrating,
    modules,
    paths_of,
    site_ids,
    statuses,
    verdicts,
)
from tests.fakes.model import call
from tests.jobs.sweeps import BY_RULE, files_of, local_branches, reasons

# Like a compiler: once a.py is migrated, b.py must be too, and then c.py.
COMPILER = """
if grep -q new a.py && grep -q stale b.py; then
  printf 'c.py:1: warning: dull\\nb.py:1:5: error: stale is gone\\n    use fresh\\n'; exit 1
elif grep -q fresh b.py && grep -q stale c.py; then
  echo 'c.py:1:5: error: stale is gone too'; exit 1
fi
"""
CHAIN = modules("a") | {"b.py": "x = stale\n", "c.py": "y = stale\n", "compile.sh": COMPILER}


def following_errors(request):
    if "is gone" in request.prompt and site_ids(request):
        return [*(edit(path, "stale", "fresh") for path in paths_of(request)), done()]
    return migrating(request)


def finishers(model):
    return [request for request in asked(model, "author") if "You finish a code migration" in request.system]


def test_errors_go_to_the_files_that_they_name_round_after_round(project, wf, model):
    project.commit(CHAIN)
    model.answer = Crew(following_errors)

    result = wf.json(*MIGRATE, "--check", "sh compile.sh", *model.flags)

    assert statuses(result) == dict.fromkeys(["a.py:1", "b.py:1", "c.py:1"], "migrated")
    assert files_of(result) == {"all": ["a.py", "b.py", "c.py"]}
    second = asked(model, "author")[1]
    assert paths_of(second) == ["b.py"] and "use fresh" in second.prompt and not finishers(model)


def test_a_site_that_is_listed_only_once_another_is_mended_gets_an_author(project, wf, model):
    project.commit(modules("a", "b"))
    model.answer = Crew()
    lister = "grep -Hn old a.py || grep -Hn old b.py || true"

    result = wf.json("migrate", "Call new", "--sites-from", lister, *model.flags)

    assert statuses(result) == {"a.py:1": "migrated", "b.py:1": "migrated"}


def test_sites_that_the_tool_no_longer_lists_are_migrated(project, wf, model):
    project.commit({"a.py": "KIND = 'loose'\nuse(KIND)\n", "b.py": "use(KIND)\n"})
    lister = "if grep -q loose a.py; then grep -Hn use a.py b.py; fi"
    model.answer = Crew(lambda _: [edit("a.py", "loose", "strict"), done([("b.py:1", "Mended in a.py.")])])

    result = wf.json("migrate", "Be strict", "--sites-from", lister, *model.flags)

    assert statuses(result) == {"a.py:2": "migrated", "b.py:1": "migrated"}


def test_after_groundwork_the_bases_own_warnings_are_no_sites(project, wf, model):
    project.commit(modules("a") | {"b.py": "unused = 1\n"})
    lister = "echo b.py:1: unused; if [ -e v2 ] && grep -q old a.py; then echo a.py:1: gone; fi"
    model.answer = Crew()

    result = wf.json("migrate", "Call new", "--prepare", "echo 2 > v2", "--sites-from", lister, *model.flags)

    assert statuses(result) == {"a.py:1": "migrated"}


def test_what_names_no_file_goes_to_one_agent_with_a_shell_on_the_whole_tree(project, wf, model):
    project.commit(modules("a", "b") | {"lib.py": "name = 'old'\n"})

    def author(request):
        if site_ids(request):
            return migrating(request)
        if request.turn == 1:
            return call(
                "run_shell_command",
                command="cat a.py b.py | grep -c new > /dev/stderr; sed -i s/old/new/ lib.py",
            )
        return done()

    model.answer = Crew(author)
    check = "grep -q old a.py && grep -q old b.py || grep -q new lib.py"
    result = wf.json(*MIGRATE, "--check", check, *model.flags)

    assert files_of(result) == {"all": ["a.py", "b.py", "lib.py"]}
    assert project.show(BRANCH, "lib.py") == b"name = 'new'\n"


def test_a_repair_that_does_not_help_is_undone_before_the_culprit_is_dropped(project, wf, model):
    project.commit(modules(*"abcd") | {"lib.py": "x = 1\n"})

    def author(request):
        return (
            done()
            if site_ids(request)
            else [edit("lib.py", "x = 1", "x = 1 + 1"), edit("a.py", ")", ") + 0"), done()]
        )

    model.answer = Crew(author)
    ran = wf(*BY_RULE, "--check", "grep -q old c.py", *model.flags)

    assert ran.code == 1 and len(finishers(model)) == 1
    assert re.search(r"Bisecting 4 changes to find the cause: about \d+ runs", ran.err)
    assert project.git("diff", "--name-only", "main", BRANCH).split() == ["a.py", "b.py", "d.py"]
    assert project.show(BRANCH, "a.py") == b"value = new(1)\n"


def test_a_site_that_was_left_and_then_edited_by_the_last_step_is_migrated(project, wf, model):
    project.commit(modules("a", "b"))

    def author(request):
        if site_ids(request):
            return [edit("a.py", "old(", "new("), done([("b.py:1", "Not ours.")])]
        return [edit("b.py", "old(", "new("), done()]

    model.answer = Crew(author)
    result = wf.json(*MIGRATE, "--atomic", "--check", "cmp a.py b.py", *model.flags)

    assert statuses(result) == {"a.py:1": "migrated", "b.py:1": "migrated"}


def test_an_unapproved_last_step_reaches_no_branch(project, wf, model):
    project.commit(modules("a") | {"lib.py": "x = 1\n"})
    model.answer = Crew(
        lambda r: (
            migrating(r)
            if site_ids(r)
            else [edit("lib.py", "1", "2"), done()]
            if "<diff>" not in r.prompt
            else done()
        ),
        lambda r: verdicts(r, "lib.py" not in r.prompt),
    )

    result = wf.json(
        *MIGRATE, "--atomic", "--check", "grep -q old a.py || grep -q 2 lib.py", *model.flags, code=1
    )

    assert not local_branches(project) and list(reasons(result, "failed")) == ["a.py"]


def test_a_resume_repeats_no_round(project, wf, model):
    project.commit(CHAIN)
    model.answer = Crew(following_errors)
    first = wf.json(*MIGRATE, "--check", "sh compile.sh", *model.flags)

    again = wf.json("migrate", "--resume", "last")

    assert again["agents"]["dispatched"] == 0 and again["sites"] == first["sites"]


def test_errors_that_only_the_first_step_causes_are_in_the_ledger_and_its_review_in_the_summary(
    project, wf, model
):
    project.commit(CHAIN)
    model.answer = Crew(
        following_errors, lambda r: verdicts(r, reason="Mind a.py." if "+value" in r.prompt else "Right.")
    )
    first_step = ["--prepare", "sed -i s/old/new/ a.py", "--check", "sh compile.sh"]

    result = wf.json(*MIGRATE, *first_step, *model.flags)

    assert statuses(result) == {"b.py:1": "migrated", "c.py:1": "migrated"}
    assert "Mind a.py." in asked(model, "other")[0].prompt
