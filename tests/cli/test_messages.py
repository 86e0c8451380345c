"""What a first-time user reads in the terminal."""

import re

import pytest

from tests.crew import MIGRATE, SUITE, Crew, edit, migrating, modules


def breaks_the_suite_then_gives_up(request):
    if "a.py is negative" in request.prompt:
        return "I give up."
    return [edit("a.py", "(1)", "(-1)"), *migrating(request)]


def test_a_failed_site_gives_each_failure_on_one_line_and_the_next_step(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew(breaks_the_suite_then_gives_up)
    command = (*MIGRATE, "--check", f"set -e\n{SUITE}\n", *model.flags)

    (site,) = wf.json(*command, code=1)["sites"]
    ran = wf(*command)

    (first,) = site["earlier_reasons"]
    assert first.startswith('The check "set -e …" failed: exited with 1\n') and "a.py is negative" in first
    assert re.search(r"a\.py:1: the model did not .* \(Before that: The check .*a\.py is negative", ran.out)
    assert re.search(r"To see each step of the run: wf-bot runs report \w+\n$", ran.err)


@pytest.mark.usefixtures("author_per_file")
def test_a_large_phase_says_how_far_it_is_and_the_ending_how_to_read_the_result(project, wf, model):
    project.commit(modules(*"abcdefghij"))
    model.answer = Crew()

    ran = wf(*MIGRATE, "--no-learn", *model.flags)

    assert re.findall(r"Progress: (\d+) of 10 files", ran.err) == list("123456789")
    command = re.search(r"To read the changes: git (.*)", ran.out)[1]
    assert project.git(*command.split()).count("+value = new(1)") == 10


def test_a_deprecated_model_gets_one_plain_warning(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew()

    _, err = wf.spawn(*MIGRATE, *model.flags_with("--model", "openai:gpt-4")).communicate(timeout=120)

    (warning,) = (line for line in err.splitlines() if "deprecated" in line.lower())
    assert warning.startswith("wf-bot: warning: Model 'openai:gpt-4' is deprecated")


def test_the_help_of_migrate_begins_with_a_few_options(wf):
    first = wf("migrate", "--help").out.partition("Options to start with:")[2].partition("\n\n")[0]

    assert "--check" in first and "--dry-run" in first and "--shard" not in first
