"""Checks out one half of the review cases, under neutral names and without their later history."""

import hashlib
import json
import subprocess
from pathlib import Path

import click
import yaml

CASES = Path(__file__).with_name("cases.yml")
HISTORY = 500
SOURCE = "https://github.com/{owner}/{name}"


def check_out(source: str, commit: str, folder: Path) -> None:
    """Make a repository in which `main` is the commit's parent, and `change` is the commit."""
    folder.mkdir(parents=True)
    for command in (
        ["init", "--quiet", "--initial-branch=change"],
        ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", f"--depth={HISTORY}", source, commit],
        ["reset", "--quiet", "--hard", commit],
        ["branch", "main", f"{commit}^"],
    ):
        subprocess.run(["git", *command], cwd=folder, check=True)


@click.command()
@click.argument("half", type=click.Choice(["tuning", "held-out"]))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--source", default=SOURCE, show_default=True, help="Where to fetch a repository from.")
def main(half: str, folder: Path, source: str) -> None:
    """Check out the cases of HALF in FOLDER, and print the key as JSON. Keep the key from the reviewers."""
    cases = [case for case in yaml.safe_load(CASES.read_bytes()) if case["half"] == half]
    cases.sort(key=lambda case: hashlib.sha256(case["commit"].encode()).digest())
    key = {f"case-{number:02}": case for number, case in enumerate(cases, 1)}
    for label, case in key.items():
        owner, name = case["repository"].split("/")
        check_out(source.format(owner=owner, name=name), case["commit"], folder / label)
    click.echo(json.dumps(key, indent=1))


if __name__ == "__main__":
    main()
