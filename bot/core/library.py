"""Finds saved workflows, roles, recipes and prompts: the repository's, then the user's, then ours."""

from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from string import Template

from platformdirs import user_config_path

from bot.core.documents import read_text

BUILT_IN = Path(__file__).parents[2] / "workflows"
FOLDER = ".wf-bot"
REPOSITORY_FOLDERS = (FOLDER, ".qwen", ".mutagent")


class Kind(Enum):
    """A kind of saved file, with its folder name and file suffixes."""

    WORKFLOW = "workflows", (".js", ".ts", ".yml", ".yaml")
    ROLE = "agents", (".md",)
    RECIPE = "recipes", (".yml", ".yaml")
    PROMPT = "prompts", (".md",)

    def __init__(self, folder: str, suffixes: tuple[str, ...]) -> None:
        self.folder = folder
        self.suffixes = suffixes


def user_folder() -> Path:
    return user_config_path("wf-bot")


@dataclass(frozen=True)
class Library:
    """Looks up saved workflows, roles, recipes and prompts for the repository at `root`."""

    root: Path

    def folders(self, kind: Kind) -> list[Path]:
        """List the folders that may hold files of this kind, in order of precedence."""
        built_in = BUILT_IN if kind is Kind.WORKFLOW else BUILT_IN / kind.folder
        return [*self.list_repository_folders(kind), user_folder() / kind.folder, built_in]

    def list_repository_folders(self, kind: Kind) -> list[Path]:
        return [self.root / name / kind.folder for name in REPOSITORY_FOLDERS]

    def files(self, kind: Kind) -> list[Path]:
        """List the saved files of this kind, in order of precedence."""
        found = (path for folder in self.folders(kind) for path in sorted(folder.glob("*")))
        return [path for path in found if path.suffix.lower() in kind.suffixes and path.is_file()]

    def find(self, kind: Kind, name: str) -> Path | None:
        """Return the first saved file with this name, ignoring letter case, or None."""
        return next((path for path in self.files(kind) if path.stem.lower() == name.lower()), None)

    def prompt(self, name: str, /, **values: object) -> str:
        """Return the text of `prompts/NAME.md` with each `$value` filled in."""
        return _load_template(self, name).safe_substitute(values)


@cache
def _load_template(library: Library, name: str) -> Template:
    return Template(read_text(library.find(Kind.PROMPT, name) or BUILT_IN / name).strip())
