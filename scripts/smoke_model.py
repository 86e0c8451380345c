"""Tries a real model on a tiny repository: `doctor`, a migration and a review.

    python -m scripts.smoke_model --model PROVIDER:NAME [OPTIONS]

It spends money, on at most 425,000 tokens, so only a person starts it. The options go to every command.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

BUDGET = "--budget", "200k"
MODULES = ("orders", "invoices", "refunds")
SOURCE = "from datetime import datetime\n\n\ndef stamp_{name}():\n    return datetime.utcnow()\n"
MIGRATE = (
    *("migrate", "Replace datetime.utcnow() with datetime.now(UTC), importing UTC from datetime"),
    *("--pattern", "datetime.utcnow()", "--lang", "python", "--no-learn", *BUDGET),
)


def commit(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text)
    identity = (
        "-c",
        "user.name=wf-bot",
        "-c",
        "user.email=wf-bot@example.invalid",
        "-c",
        "commit.gpgsign=false",
    )
    for command in ("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Add sample code"):
        subprocess.run(["git", *command], cwd=folder, check=True)


def run_installed(folder: Path, *arguments: str) -> dict:
    """Run a command, whose progress goes to the terminal, and return its result."""
    command = [Path(sys.executable).with_name("wf-bot"), *arguments, "--json", "-C", folder]
    return json.loads(
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout or "{}"
    )


def find_failure(folder: Path, options: list[str], run: Callable[..., dict] = run_installed) -> str | None:
    commit(folder, {f"{name}.py": SOURCE.format(name=name) for name in MODULES})
    doctor = run(folder, "doctor", "--skip", "github", "--skip", "checks", *options)
    if doctor.get("status") != "done":
        return f"doctor failed: {doctor.get('error')}"
    migration = run(folder, *MIGRATE, *options)
    if [site["status"] for site in migration.get("sites", ())] != ["migrated"] * len(MODULES):
        return f"The migration did not change every site: {migration.get('error') or migration.get('sites')}"
    commit(folder, {"mean.py": "def mean(values):\n    return sum(values) / (len(values) - 1)\n"})
    review = run(folder, "review", "--base", "HEAD~1", *BUDGET, *options)
    if not any(finding["path"] == "mean.py" for finding in review.get("findings", ())):
        return (
            f"The review did not report the wrong divisor in mean.py: {review.get('error') or 'no finding'}"
        )
    return None


if __name__ == "__main__":
    if not any(word.startswith("--model") for word in sys.argv):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        if failure := find_failure(Path(scratch), sys.argv[1:]):
            sys.exit(failure)
    print("The model passed: doctor, a migration and a review.")
