"""Imports a few names from a large library, for a fraction of the CPU.

An SDK's `__init__` files import thousands of classes only to offer them. Here, such a package imports each
name when it is asked for, and runs its `__init__` only for a name that is not imported there.
"""

import ast
import gc
import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_LOADING = threading.Lock()
"""An `__init__` that runs late is not under Python's own import lock."""


@cache
def load(library: str, *names: str) -> tuple[Any, ...]:
    with _LOADING:
        gc.disable()
        try:
            return _on_demand(library, names)
        finally:
            gc.freeze()  # Classes that never die would otherwise be walked by every collection.
            gc.enable()


def _on_demand(library: str, names: Sequence[str]) -> tuple[Any, ...]:
    sys.meta_path.insert(0, finder := _Finder(library))
    try:
        return _fetched(library, names)
    except Exception:  # Some release may need the order of its `__init__`, or the work done there.
        for name in list(sys.modules):
            if name.partition(".")[0] == library:
                del sys.modules[name]
    finally:
        finder.library = None  # Taking it out could make another thread's import skip a finder.
    return _fetched(library, names)


def _fetched(library: str, names: Sequence[str]) -> tuple[Any, ...]:
    return tuple(getattr(import_module(library), name) for name in names)


class _Finder:
    """Finds the library's top package and those of its types. Others may have work to do in `__init__`."""

    def __init__(self, library: str) -> None:
        self.library: str | None = library

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.split(".")[:2] not in ([self.library], [self.library, "types"]):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith("__init__.py"):
            spec.loader = _OnDemand(name, spec.origin)
        return spec


class _OnDemand(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        offered = {
            alias.asname or alias.name: ("." * statement.level + statement.module, alias.name)
            for statement in ast.parse(self.get_data(self.path)).body
            if isinstance(statement, ast.ImportFrom) and statement.module
            for alias in statement.names
        }

        def find(name: str) -> object:
            if name in offered:
                source, original = offered[name]
                return getattr(import_module(source, self.name), original)
            if PathFinder.find_spec(name, module.__path__):
                return import_module(f"{self.name}.{name}")
            del vars(module)["__getattr__"]
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = find
