import pytest

from bot.core.errors import Refused
from bot.syntax.languages import detect_grammar, find_syntax_error, parse_language


def test_the_extension_picks_the_grammar_and_a_name_picks_the_family():
    assert [detect_grammar(path) for path in ("a.PY", "b.tsx", "Makefile")] == ["python", "tsx", None]
    assert [parse_language(name) for name in (" Python", "tsx", "golang")] == ["python", "typescript", "go"]


def test_an_unknown_language_names_the_nearest():
    with pytest.raises(Refused, match='Did you mean "python"'):
        parse_language("pyton")


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", b"\xef\xbb\xbfdef f():\r\n    pass\r\n", b"def f():\npass\n"),
        ("a.py", b"# coding: latin-1\nx = '\xe9'\n", b"x = 1\0"),
        ("a.go", b"package a\nfunc f() { g(``) }", b"package a\nfunc f() { g(1 }"),
        ("a.ts", b"", b"let = ("),
        ("a.json", b"\xef\xbb\xbf{}", b"[" * 100_000),
        ("a.yml", b"a: !Ref b\n---\nc: 1", b"a: [1"),
        ("a.toml", b"a = 1", b"a ="),
    ],
    ids=range(7),
)
def test_syntax_errors_are_told_from_valid_files(path, good, bad):
    assert find_syntax_error(path, good) is None
    assert find_syntax_error(path, bad)
