"""Prints the sites of the Python patterns as `ast` and `doctest` see them, and compilation errors."""

import ast
import doctest
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def is_site(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="isinstance")):
            return len(node.args + node.keywords) == 2
        case ast.Call(func=ast.Attribute(attr="join")):
            return len(node.args + node.keywords) == 1
        case ast.Call(func=ast.Name(id="sum")):
            return True
        case ast.Subscript(value=ast.Name(id="Optional")):
            return not isinstance(node.slice, ast.Tuple)
    return False


def find_lines(tree: ast.AST, lines: list[str]) -> Iterator[int]:
    for node in ast.walk(tree):
        if isinstance(node, ast.expr) and is_site(node):
            yield node.lineno
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and ">>>" in node.value:
            # The source's own lines, since escapes give the value other line numbers.
            text = "\n".join(lines[node.lineno - 1 : node.end_lineno]).rstrip("\"'")
            for example in doctest.DocTestParser().get_examples(text):
                with suppress(SyntaxError):
                    inside = find_lines(ast.parse(example.source), [])
                    yield from (node.lineno + example.lineno + line - 1 for line in inside)


def main() -> None:
    sites, errors = [], []
    for path in sys.argv[1:]:
        text = Path(path).read_text()
        try:
            compile(text, path, "exec", dont_inherit=True)
        except SyntaxError as error:
            errors.append(f"{path}: {error.msg}")
        else:
            sites += [(path, line) for line in find_lines(ast.parse(text), text.split("\n"))]
    json.dump({"sites": sites, "errors": errors}, sys.stdout)


if __name__ == "__main__":
    main()
