"""Input past a limit of docs/reference/limits.md is refused in words that name the limit."""

import os

import pytest

from tests.crew import MIGRATE, modules

DEEP = "[" * 100_000 + "]" * 100_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
RUN = ("run", "ok.js")
ARGS = (*RUN, "--args", "@args.json")
RECIPE = ("migrate", "--recipe", "recipe.yml")


@pytest.mark.parametrize(
    ("path", "content", "command", "limit"),
    [
        ("ok.js", (1 << 20) + 1, RUN, "1 MiB"),
        ("args.json", (64 << 20) + 1, ARGS, "64 MiB"),
        ("args.json", "[" * 101 + "]" * 101, ARGS, "100"),
        ("args.json", DEEP, ARGS, "nested"),
        ("args.json", "1" * 5000, ARGS, "digits"),
        (".wf-bot/config.yml", (4 << 20) + 1, RUN, "4 MiB"),
        (".wf-bot/config.yml", "checks: " + "[" * 101 + "]" * 101, RUN, "100 levels"),
        ("recipe.yml", (4 << 20) + 1, RECIPE, "4 MiB"),
        ("recipe.yml", ALIASES, RECIPE, "200,000 values"),
        ("sites.txt", (64 << 20) + 1, ("migrate", "Fix", "--sites", "sites.txt"), "64 MiB"),
        (
            "sites.txt",
            f'{{"version": "2.1.0", "runs": {DEEP}}}',
            ("migrate", "Fix", "--sites", "sites.txt"),
            "sites.txt",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_past_its_limit_is_refused(project, wf, path, content, command, limit):
    project.commit(modules("a") | {"ok.js": "return 1;"})
    project.write({path: "" if isinstance(content, int) else content})
    if isinstance(content, int):
        os.truncate(project.root / path, content)

    assert limit in wf.json(*command, code=2)["error"]


def test_source_files_past_a_limit_are_listed_and_the_rest_is_done(project, wf):
    site = "value = old(1)\n"
    project.commit(modules("a") | {"large.py": site + "#\n" * (1 << 20), "wide.py": site + "#" * 100_001})

    ran = wf(*MIGRATE, "--rewrite", "new($A)")

    assert ran.code == 0 and "larger than 2 MiB" in ran.out and "longer than 100,000 bytes" in ran.out
