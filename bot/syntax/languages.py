"""The languages that wf-bot can parse, and the check that a file's syntax is valid.

To add a language, add a row to `GRAMMARS` below, under the name that ast-grep has for its grammar. That is
enough for `--lang`, patterns, rewrite rules and the syntax gate. Then add a case to
tests/syntax/test_languages.py, and name the language in docs/reference/sites.md.

The rest is optional:

- If the grammar accepts invalid code, add a parser to `_STRICT_PARSERS` below.
- If the grammar refuses common code, add a row to bot/syntax/respellings.py.
- For patterns to see through type arguments and `?.`, extend `OPTIONAL_SYNTAX` in
  bot/syntax/matching/views.py.
- If sites do not show the function or class that they are in, extend `DEFINITION` in bot/syntax/nodes.py.
- For rules to require, add and remove imports, add a reader to `IMPORT_READERS` in
  bot/rewrite/imports/read.py, and a branch to `add_import` in bot/rewrite/imports/add.py.
- For rules to notice shadowed names, extend the node kinds in bot/rewrite/imports/names.py.
- For the gates to recognize the language's test files, see `is_test` in bot/core/testfiles.py.
"""

import ast
import json
import threading
import tomllib
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from posixpath import splitext

import yaml

from bot.core.errors import Refused
from bot.core.text.wording import did_you_mean
from bot.syntax.newer_python import lower_python
from bot.syntax.source import Source
from bot.syntax.trees import parse_file

Wrapper = tuple[str, str]
"""The code to put before and after a fragment, such as a pattern, so that it parses as a file."""

BARE = ("", "")
IN_CLASS = ("class C {\n", "\n}")
C_WRAPPERS = (("void _() {\n", ";}"), ("void _() {\n", "\n}"), BARE, ("", "\n"))
# At the top of a file, Go reads `fmt.Println(x)` as a conversion to a type.
GO_WRAPPERS = (("func _() {\n", "\n}"), ("", "\n"))
JAVA_WRAPPERS = (("class C { void f() {\n", ";}}"), ("class C { void f() {\n", "\n}}"), BARE, IN_CLASS)
JAVASCRIPT_WRAPPERS = (BARE, IN_CLASS, ("_ = {", "}"))
JAVA_TYPE = ("class C { ", " _x; }")
TYPESCRIPT_TYPE = ("let _: ", "")


@dataclass(frozen=True)
class Grammar:
    """How to recognize and parse the files of one language."""

    extensions: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    """Other names that `--lang` accepts, besides the extensions."""
    wrappers: tuple[Wrapper, ...] = (BARE, ("", ";"), ("", "\n"))
    """Tried in order until a pattern or a rewrite parses."""
    type_wrapper: Wrapper | None = None
    """Makes a fragment parse as a type. The same text has another tree there than in an expression."""
    has_ascii_names: bool = False
    """Whether a name takes a `$` but no letter outside ASCII, so that metavariables must stay as they are."""
    lenient: bool = False
    """Whether almost any text parses. Patterns use such a grammar only if the user names it."""


GRAMMARS = {
    "bash": Grammar(("sh", "bash"), aliases=("shell",), lenient=True),
    "c": Grammar(("c", "h"), wrappers=C_WRAPPERS),
    "cpp": Grammar(("cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx"), wrappers=C_WRAPPERS),
    "csharp": Grammar(("cs",), aliases=("c#",), wrappers=JAVA_WRAPPERS, type_wrapper=JAVA_TYPE),
    "css": Grammar(("css",), lenient=True),
    "dart": Grammar(("dart",), wrappers=C_WRAPPERS, has_ascii_names=True),
    "elixir": Grammar(("ex", "exs")),
    "go": Grammar(("go",), aliases=("golang",), wrappers=GO_WRAPPERS, type_wrapper=("var _ ", "\n")),
    "haskell": Grammar(("hs",)),
    "hcl": Grammar(("hcl", "tf", "tfvars"), aliases=("terraform",)),
    "html": Grammar(("html", "htm"), lenient=True),
    "java": Grammar(("java",), wrappers=JAVA_WRAPPERS, type_wrapper=JAVA_TYPE),
    "javascript": Grammar(("js", "jsx", "mjs", "cjs"), wrappers=JAVASCRIPT_WRAPPERS),
    "json": Grammar(("json",), lenient=True),
    "kotlin": Grammar(("kt", "kts"), type_wrapper=("val _x: ", "\n")),
    "lua": Grammar(("lua",)),
    "nix": Grammar(("nix",)),
    "php": Grammar(("php",)),
    "python": Grammar(
        ("py", "pyi", "pyw"), wrappers=(BARE, ("", "\ndef _(): pass")), type_wrapper=("_: ", "")
    ),
    "ruby": Grammar(("rb", "rake", "gemspec")),
    "rust": Grammar(("rs",), type_wrapper=("type T = ", ";")),
    "scala": Grammar(("scala", "sc", "sbt"), type_wrapper=("type T = ", "\n")),
    "solidity": Grammar(("sol",), wrappers=(("function _() {\n", ";}"), BARE), has_ascii_names=True),
    "swift": Grammar(("swift",), type_wrapper=("typealias T = ", "\n")),
    "tsx": Grammar(("tsx",), wrappers=JAVASCRIPT_WRAPPERS, type_wrapper=TYPESCRIPT_TYPE),
    "typescript": Grammar(("ts", "mts", "cts"), wrappers=JAVASCRIPT_WRAPPERS, type_wrapper=TYPESCRIPT_TYPE),
    "yaml": Grammar(("yml", "yaml"), lenient=True),
}
GRAMMAR_BY_EXTENSION = {extension: name for name, each in GRAMMARS.items() for extension in each.extensions}
ALIASES = GRAMMAR_BY_EXTENSION | {alias: name for name, each in GRAMMARS.items() for alias in each.aliases}
LENIENT_GRAMMARS = frozenset(name for name, each in GRAMMARS.items() if each.lenient)
_PARSER_LOCK = threading.Lock()
"""Neither `catch_warnings` nor, in some releases of Python, `ast.parse` is safe in two threads at once."""


@lru_cache(64)
def detect_grammar(path: str) -> str | None:
    """Return the name of the grammar for a path's extension, or None if there is none."""
    return GRAMMAR_BY_EXTENSION.get(_get_extension(path))


def parse_language(text: str) -> str:
    """Return the language that a name, an alias or an extension stands for. Raises Refused."""
    name = text.strip().lower().removeprefix(".")
    name = ALIASES.get(name, name)
    if name not in GRAMMARS:
        hint = did_you_mean(name, GRAMMARS)
        known = ", ".join(grammar for grammar in GRAMMARS if grammar == get_language_name(grammar))
        raise Refused(f'unknown language "{text}".{hint} Use --grep for any text, or one of: {known}.')
    return get_language_name(name)


def get_language_name(grammar: str) -> str:
    """Return the name by which users know a grammar's language. TSX counts as TypeScript."""
    return "typescript" if grammar == "tsx" else grammar


def list_grammars(langs: Iterable[str]) -> list[str]:
    """Return the grammars of the given languages or, if none is given, of all programming languages."""
    families = {parse_language(lang) for lang in langs} or GRAMMARS.keys() - LENIENT_GRAMMARS
    return [grammar for grammar in GRAMMARS if get_language_name(grammar) in families]


@lru_cache(32)  # The rewriter and the gates check the same content several times.
def find_syntax_error(path: str, data: bytes) -> str | None:
    """Return why a file does not parse, or None if it parses or is of no known type."""
    grammar = detect_grammar(path)
    if parser := _STRICT_PARSERS.get(grammar or _get_extension(path)):
        return _run_parser(parser, data)
    if grammar is None or grammar == "html":
        return None
    text = Source(data).text
    error = parse_file(text, grammar).error
    if error and _get_extension(path) == "h" and not parse_file(text, "cpp").error:
        return None
    return None if error is None else f"line {error.range().start.line + 1}: invalid syntax"


def has_own_parser(path: str) -> bool:
    """Return whether a file is judged by its language's own parser, and not by a grammar that may lag."""
    return (detect_grammar(path) or _get_extension(path)) in _STRICT_PARSERS


def find_python_error(code: str) -> str | None:
    """Return why a piece of Python does not parse, or None. `return` and `await` need no function."""
    return _run_parser(partial(_compile_python, flags=ast.PyCF_ONLY_AST), code.encode(errors="replace"))


def _get_extension(path: str) -> str:
    return splitext(path)[1][1:].lower()


def _run_parser(parser: Callable[[bytes], object], data: bytes) -> str | None:
    """Run a parser on the data and return its error message, or None if it succeeds."""
    try:
        with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            parser(data)
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except ValueError as error:
        return " ".join(str(error).split())
    except (RecursionError, MemoryError):
        return "nested too deeply to parse"
    return None


def _compile_python(data: bytes, flags: int = 0) -> None:
    """Raise SyntaxError unless the code is valid in this Python or in a later one."""
    try:
        compile(data, "<file>", "exec", flags, dont_inherit=True)
    except SyntaxError:
        text = Source(data).text
        lowered, expressions = lower_python(text)
        if lowered == text:
            raise
        compile(lowered.encode(errors="surrogateescape"), "<file>", "exec", flags, dont_inherit=True)
        for expression in expressions:
            try:
                _compile_python(f"async def _(): ({expression}\n)".encode(errors="replace"))
            except SyntaxError as error:
                error.lineno = text.count("\n", 0, max(text.find(expression), 0)) + 1
                raise


def _parse_yaml(data: bytes) -> None:
    try:
        # Composing builds no objects, so that an application's own tags pass.
        list(yaml.compose_all(data, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(error) from error


_STRICT_PARSERS: dict[str, Callable[[bytes], object]] = {
    # tree-sitter forgives bad indentation and more.
    "python": _compile_python,
    "json": json.loads,
    "toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
    "yaml": _parse_yaml,
}
