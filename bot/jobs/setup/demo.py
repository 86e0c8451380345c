"""The sample project, and the migration that is shown on it."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bot.core.library import BUILT_IN
from bot.git.content.diffs import diff, entries_between
from bot.git.locate import locate
from bot.git.refs import PREFIX, list_branches
from bot.git.repo import Repo
from bot.git.scratch import new_repository
from bot.models.providers import PROVIDERS

CORRECT_REWRITE = "$MONEY * $FACTOR"
WRONG_REWRITE = "$MONEY * int($FACTOR)"
CONFIG_HOME = "XDG_CONFIG_HOME"


async def copy_sample(parent: Path | None) -> Path:
    """Copy the sample project into a new git repository, and return its folder."""
    folder = Path(tempfile.mkdtemp(prefix="wf-bot-demo-", dir=parent)).resolve()
    sample = BUILT_IN / "demo"
    # Only the content is copied, since an installation may be read-only.
    for path in (*sample.rglob("*.py"), *sample.rglob("*.md")):
        target = folder / path.relative_to(sample)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(path.read_bytes())
    async with new_repository(folder):
        return folder


def build_migrate_arguments(folder: Path, name: str, rewrite: str) -> list[list[str]]:
    """Return the arguments of the demo's `wf-bot migrate` command, grouped into lines."""
    found = shutil.which("python3")
    python = "python3" if found and Path(found).samefile(sys.executable) else shlex.quote(sys.executable)
    return [
        ["migrate", "Replace scale() with the * operator", "--name", name],
        ["--lang", "python", "--pattern", "scale($MONEY, $FACTOR)", "--rewrite", rewrite],
        ["--check", f"{python} -m unittest", "-C", str(folder)],
    ]


def format_shell_command(lines: list[list[str]]) -> str:
    """Format the command as a person would type it into a shell."""
    return "wf-bot " + " \\\n    ".join(map(shlex.join, lines))


@contextmanager
def without_a_model() -> Iterator[None]:
    """Temporarily hide the API keys, variables and user settings that would select a model."""
    names = {CONFIG_HOME, *(name for provider in PROVIDERS.values() for name in provider.key_variables)}
    hidden = {
        name: os.environ.pop(name) for name in list(os.environ) if name in names or name.startswith("WF_BOT_")
    }
    with tempfile.TemporaryDirectory(prefix="wf-bot-no-settings-") as empty:
        os.environ[CONFIG_HOME] = empty
        try:
            yield
        finally:
            os.environ.pop(CONFIG_HOME)
            os.environ.update(hidden)


async def read_changed_lines(folder: Path, name: str) -> list[str]:
    """Return the file names and the added and removed lines of the migration's branch."""
    with closing(Repo(locate(folder))) as repo:
        (commit,) = (await list_branches(repo, f"{PREFIX}{name}/")).values()
        patch = await diff(repo, await entries_between(repo, "main", commit), context=0)
    kept = (line for line in patch.splitlines() if line.startswith(("+", "-")) and not line.startswith("---"))
    return [line.removeprefix("+++ b/") for line in kept]
