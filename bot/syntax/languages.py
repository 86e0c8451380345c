"""Which grammar reads a file, and whether a file parses."""

import ast
import json
import threading
import tomllib
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import PurePosixPath

import yaml

from bot.core.errors import Refused
from bot.core.wording import did_you_mean
from bot.syntax.nodes import find_first_error, parse
from bot.syntax.source import Source

EXTENSIONS = {
    "bash": "sh bash",
    "c": "c h",
    "cpp": "cc cpp cxx c++ hh hpp hxx",
    "csharp": "cs",
    "css": "css",
    "dart": "dart",
    "elixir": "ex exs",
    "go": "go",
    "haskell": "hs",
    "hcl": "hcl tf tfvars",
    "html": "html htm",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "json": "json",
    "kotlin": "kt kts",
    "lua": "lua",
    "nix": "nix",
    "php": "php",
    "python": "py pyi pyw",
    "ruby": "rb rake gemspec",
    "rust": "rs",
    "scala": "scala sc sbt",
    "solidity": "sol",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts mts cts",
    "yaml": "yml yaml",
}
GRAMMARS = {suffix: grammar for grammar, suffixes in EXTENSIONS.items() for suffix in suffixes.split()}
ALIASES = GRAMMARS | {"golang": "go", "c#": "csharp", "shell": "bash", "terraform": "hcl"}
LENIENT_GRAMMARS = frozenset({"bash", "css", "html", "json", "yaml"})
"""Grammars in which a pattern's validity says nothing, so that they apply only when named."""
_PARSING = threading.Lock()
"""Neither `catch_warnings` nor, in some releases of Python, `ast.parse` is safe in two threads at once."""


def detect_grammar(path: str) -> str | None:
    """The grammar for a path."""
    return GRAMMARS.get(_suffix(path))


def parse_language(text: str) -> str:
    """The language that a name, an alias or an extension stands for."""
    name = text.strip().lower().removeprefix(".")
    name = ALIASES.get(name, name)
    if name not in EXTENSIONS:
        hint = did_you_mean(name, EXTENSIONS)
        known = ", ".join(grammar for grammar in EXTENSIONS if grammar == get_language_name(grammar))
        raise Refused(f'unknown language "{text}".{hint} Use --grep for any text, or one of: {known}.')
    return get_language_name(name)


def get_language_name(grammar: str) -> str:
    return "typescript" if grammar == "tsx" else grammar


def list_grammars(langs: Iterable[str]) -> list[str]:
    """The grammars that languages cover. No language means any programming language."""
    families = {parse_language(lang) for lang in langs} or EXTENSIONS.keys() - LENIENT_GRAMMARS
    return [grammar for grammar in EXTENSIONS if get_language_name(grammar) in families]


@lru_cache(32)  # A rule's result is asked about as it is placed, when it is whole, and by the gates.
def find_syntax_error(path: str, data: bytes) -> str | None:
    """Why a file does not parse. None when it does, or is of no known type."""
    grammar = detect_grammar(path)
    if parser := _PARSERS.get(grammar or _suffix(path)):
        return _complaint(parser, data)
    if grammar is None or grammar == "html":
        return None
    error = find_first_error(parse(Source(data).text, grammar))
    return None if error is None else f"line {error.range().start.line + 1}: invalid syntax"


def find_python_error(code: str) -> str | None:
    """For a fragment, where `return` and `await` need no function around them."""
    return _complaint(ast.parse, code.encode(errors="replace"))


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower().removeprefix(".")


def _complaint(parser: Callable[[bytes], object], data: bytes) -> str | None:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            parser(data)
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except ValueError as error:
        return " ".join(str(error).split())
    except (RecursionError, MemoryError):
        return "nested too deeply to parse"
    return None


def _yaml(data: bytes) -> None:
    try:
        # Composing builds no objects, so that an application's own tags pass.
        list(yaml.compose_all(data, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(error) from error


_PARSERS: dict[str, Callable[[bytes], object]] = {
    # tree-sitter forgives bad indentation and more.
    "python": lambda data: compile(data, "<file>", "exec", dont_inherit=True),
    "json": json.loads,
    "toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
    "yaml": _yaml,
}
