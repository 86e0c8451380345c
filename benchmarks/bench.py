"""What a case works with."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks import corpora
from benchmarks.contenders import Contender, Qwen, WfBot
from tests.fakes.model import ModelServer
from tests.projects import Project

AST_GREP_VERSION = "0.51.3"
"""It is faster than 0.51.0, which is the release of the library that wf-bot uses."""
DEFAULT_CACHE = user_cache_path("wf-bot-benchmarks")


class Bench:
    def __init__(self, scratch: Path, cache: Path, model: ModelServer, scale: float) -> None:
        self._scratch, self.cache, self._model = scratch, cache, model
        self._scale = scale
        self._numbers = count()

    @cached_property
    def ours(self) -> WfBot:
        ours = WfBot(self._scratch / "wf-bot", self._model)
        # As an installer would. An editable install leaves that to the first use of each module.
        ours.python(ours.home, "-m", "compileall", "-q", Path(__file__).parent.with_name("bot"))
        self._warm(ours)
        return ours

    @cached_property
    def peer(self) -> Contender:
        peer = Qwen(self._scratch / "qwen", self._model, self.cache)
        self._warm(peer)
        return peer

    @cached_property
    def ast_grep(self) -> Path:
        package = f"ast-grep-cli=={AST_GREP_VERSION}"
        folder = self.cache / package
        if not folder.exists():
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", "--target", folder, package], check=True
            )
        return folder / "bin" / "ast-grep"

    def size(self, full: int) -> int:
        return max(1, round(full * self._scale))

    @contextmanager
    def project(self, files: Mapping[str, str]) -> Iterator[Project]:
        with self._folder() as folder:
            project = Project.create(folder)
            project.commit(files)
            project.git("gc", "--quiet")
            yield project

    def corpus(self, name: str) -> AbstractContextManager[Project]:
        return self.clone(corpora.released(name, self.cache))

    @contextmanager
    def clone(self, repository: Path) -> Iterator[Project]:
        with self._folder() as folder:
            Project(self._scratch).git("clone", "--quiet", repository, folder)
            yield Project(folder)

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        folder = self._scratch / f"project-{next(self._numbers)}"
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _warm(self, contender: Contender) -> None:
        """A run in each format, not measured, fills the caches of the disk, of bytecode and of V8."""
        with self.project(corpora.modules(1)) as project:
            for options in (), contender.anthropic:
                contender.play('return [await agent("Say ok.")]', project.root, lambda _: "ok", *options)
