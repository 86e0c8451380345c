"""Finds the syntax errors that a change adds to a file.

The file may not have parsed before either: its syntax is newer than this Python or than the grammar, or it
is a template, or JSON with comments. That must not excuse any further error.

A grammar cannot tell an error from syntax that is newer than itself. `may_be_newer_syntax` says when its
objection is open to that doubt, and then a compiler must decide.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from bot.syntax.languages import LENIENT_GRAMMARS, detect_grammar, find_syntax_error, has_own_parser
from bot.syntax.newer_python import continue_lines
from bot.syntax.nodes import find_errors, get_span, is_comment, parse
from bot.syntax.source import Source
from bot.syntax.trees import parse_file

PYTHON_2 = {"print_statement": "pass", "exec_statement": "pass", "string": '""'}
"""The code that replaces each kind of node that only Python 2 may accept."""
JSON_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:\.(?:vscode|devcontainer|zed)/.+|[jt]sconfig[^/]*|\.?devcontainer|\.eslintrc|\.babelrc"
    r"|\.oxlintrc|tslint|typedoc|api-extractor|deno|turbo)\.json$"
)
"""The `.json` files whose readers accept comments and trailing commas."""
JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"'
BRACKETS = {"(": ")", "[": "]", "{": "}"}
TOML_TOKEN = re.compile(
    rf'''"""(?:[^\\]|\\.)*?"{{3,5}}|\'\'\'.*?\'{{3,5}}|{JSON_STRING}|'[^'\n]*+'|#[^\n]*+|[{{}}\n]''',
    re.DOTALL,
)


def find_new_syntax_error(path: str, old: bytes, new: bytes, old_path: str | None = None) -> str | None:
    """Describe an error that the new content has and the old one had not. `old` is empty for a new file."""
    old_path = old_path or path
    error = find_syntax_error(path, new)
    if error and JSON_WITH_COMMENTS.search(path):
        error = find_syntax_error(path, _simplify_json(Source(new).text).encode(errors="replace"))
    if not error or not old or not (old_error := find_syntax_error(old_path, old)):
        return error
    before, after = Source(old).text, Source(new).text
    grammar = detect_grammar(path)
    if simplify := SIMPLIFIERS.get(grammar or PurePosixPath(path).suffix.lower()):
        old_error = find_syntax_error(path, simplify(before).encode(errors="replace")) or ""
        error = find_syntax_error(path, simplify(after).encode(errors="replace"))
        if error and not old_error:
            return error
        if grammar != "python" and not error:  # Only in Python can simplifying hide an error.
            return None
    if grammar:
        stray = _compare_trees(before, detect_grammar(old_path) or grammar, after, grammar)
        return stray or _compare_brackets(before, after, grammar)
    return error if error and re.sub(r"\d+", "", error) != re.sub(r"\d+", "", old_error) else None


def may_be_newer_syntax(path: str, old: bytes, new: bytes) -> bool:
    """Return whether content that fails to parse may still be valid. `old` is what it was made from.

    It is not if the language's own parser refuses it, or if it leaves a bracket without its partner.
    """
    grammar = detect_grammar(path)
    if grammar is None or has_own_parser(path):
        return False
    return _compare_brackets(Source(old).text, Source(new).text, grammar) is None


def find_certain_error(path: str, data: bytes) -> str | None:
    """Return why a file does not parse, unless its syntax may only be newer than the grammar."""
    error = find_syntax_error(path, data)
    return None if error and may_be_newer_syntax(path, b"", data) else error


def _compare_brackets(before: str, after: str, grammar: str) -> str | None:
    """Report a kind of bracket that no longer pairs up. Both branches of an `#if` may open the same one."""
    if grammar in LENIENT_GRAMMARS:  # A shell's `case` has only closing ones.
        return None
    old, new = _count_brackets(before, grammar), _count_brackets(after, grammar)
    for opening, closing in BRACKETS.items():
        if (surplus := new[opening] - new[closing]) not in (0, known := old[opening] - old[closing]):
            return f"a `{opening if surplus > known else closing}` has no partner"
    return None


def _count_brackets(text: str, grammar: str) -> Counter[str]:
    """Count the characters of the tokens that end with a bracket, such as `${`. Strings hold none."""
    tokens = parse_file(text, grammar).root.find_all(regex=r"^\S{0,3}[()\[\]{}]$")
    return Counter("".join(token.text() for token in tokens if token.is_leaf() and not token.is_named()))


def _compare_trees(before: str, old_grammar: str, after: str, grammar: str) -> str | None:
    """Report a token that the grammar cannot place, beyond those that it could not place before."""
    known = Counter(kind for kind, _ in _list_stray_tokens(before, old_grammar))
    lines_before = set(before.split("\n"))
    lines = after.split("\n")
    # The old errors go to the unchanged lines first, so that the message names the line at fault.
    for kind, line in sorted(
        _list_stray_tokens(after, grammar), key=lambda t: lines[t[1]] not in lines_before
    ):
        known[kind] -= 1
        if known[kind] < 0:
            return f"line {line + 1}: invalid syntax"
    return None


def _list_stray_tokens(text: str, grammar: str) -> Iterator[tuple[str, int]]:
    """Yield the kind and the line, from 0, of each error and of each loose token in it."""
    for error in find_errors(parse_file(text, grammar).root):
        loose = (node for node in error.children() if not node.is_named() and not is_comment(node))
        for node in (*loose, error):
            yield node.kind(), node.range().start.line


def _simplify_python(text: str) -> str:
    """Rewrite the syntax that only Python 2 accepts. Lines keep their numbers."""
    parts, position = [], 0
    for node in parse(text, "python").find_all(any=[{"kind": kind} for kind in PYTHON_2]):
        start, end = get_span(node)
        if start >= position and (node.kind() != "string" or re.match(r"(?i)ur", node.text())):
            parts += [text[position:start], continue_lines(node.text()), PYTHON_2[node.kind()]]
            position = end
    return "".join(parts) + text[position:]


def _simplify_json(text: str) -> str:
    """Remove comments and trailing commas, which tsconfig.json and its like may have."""
    for extra in (r"//[^\n]*|/\*.*?\*/", r"(?<![,\[{]),(?=\s*[\]}])"):
        text = re.sub(
            rf"({JSON_STRING})|{extra}",
            lambda found: found[1] or "\n" * found[0].count("\n"),
            text,
            flags=re.S,
        )
    return text


def _simplify_yaml(text: str) -> str:
    """Remove the lines that only steer a template, and put a word in place of its other expressions."""
    text = re.sub(
        r"^[ \t]*(?:(?:\{\{.*?\}\}|\{%.*?%\}|<%.*?%>)[ \t]*)++(?=\r?$)", "", text, flags=re.MULTILINE
    )
    return re.sub(r"\{\{.*?\}\}|\{%.*?%\}|<%.*?%>", "x", text)


def _simplify_toml(text: str) -> str:
    """Rewrite TOML 1.1's inline tables, escapes and times as 1.0 has them."""
    depth = 0

    def rewrite(token: re.Match[str]) -> str:
        nonlocal depth
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0].startswith("#") or (depth > 0 and token[0] == "\n"):
            return ""
        return re.sub(r"(\\\\)|\\(?:e|x[0-9a-fA-F]{2})", r"\1", token[0])

    text = TOML_TOKEN.sub(rewrite, text.replace("\r\n", "\n"))
    return re.sub(r"(?<![\d:+-])(\d\d:\d\d)(?![:\d])", r"\1:00", re.sub(r",[ \t]*\}", "}", text))


SIMPLIFIERS: dict[str, Callable[[str], str]] = {
    "python": _simplify_python,
    "json": _simplify_json,
    "yaml": _simplify_yaml,
    ".toml": _simplify_toml,
}
