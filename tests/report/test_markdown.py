import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.core.text.plain_text import ZERO_WIDTH_SPACE, escape_plain_text, fill_template
from bot.report.markdown.escaping import (
    code_block,
    code_span,
    count_bytes,
    escape_line,
    escape_paragraphs,
    format_table,
    join_within_limit,
)

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`|\\\n\r *_#@&<>[]()!:-=~1a\0\u2028\ud800",
    *("@team", "fixes #1", "GH-1", "https://github.com/a/b/issues/1", "www.a.b", "![x](y)", "<img src=x>"),
    *(
        "<!-- wf-bot:pull v1 AA -->",
        "::error::x",
        "##[error]",
        "```",
        "&#64;x",
        "    ",
        "1. ",
        "---",
        "[x]: y",
    ),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
LIVE = re.compile(r"@\w|#\d|GH-\d|://|www\.|/issues/\d")
RAW = re.compile(r"<!--|^\s*::|##\[", re.MULTILINE)


def kinds(markdown):
    return {token.type.removesuffix("_open").removesuffix("_close") for token in PARSER.parse(markdown)}


def assert_inert(markdown):
    assert not RAW.search(markdown)
    assert count_bytes(markdown) >= len(markdown)
    for inline in (token for token in PARSER.parse(markdown) if token.type == "inline"):
        assert {child.type for child in inline.children} <= {"text", "code_inline", "softbreak"}
        assert not any(LIVE.search(child.content) for child in inline.children if child.type == "text")


@settings(max_examples=300)
@given(hostile)
def test_any_words_stay_words(words):
    for markdown in (escape_line(words), code_span(words), escape_paragraphs(words), code_block(words)):
        assert_inert(markdown)
    assert kinds(escape_line(words)) | kinds(code_span(words)) <= {"paragraph", "inline"}
    assert kinds(escape_paragraphs(words)) <= {"paragraph", "inline", "bullet_list", "list_item"}
    assert [token.type for token in PARSER.parse(f"{code_block(words)}\n\n---")] == ["fence", "hr"]
    assert not RAW.search(escape_plain_text(words))
    assert not re.search(r"@\w|#\d|GH-\d|/issues/\d", escape_plain_text(words))


@settings(max_examples=200)
@given(hostile)
def test_no_cell_spills_into_the_next(words):
    markdown = format_table(["a", "b", "c"], [[escape_line(words), code_span(words), "last"]])
    assert_inert(markdown)
    assert [token.content for token in PARSER.parse(markdown) if token.type == "inline"][5:] == ["last"]


@pytest.mark.parametrize(
    "words", ["a_b < c && *d* | __init__ [0] C# $x", "Ask @team about #1 at https://a.b"]
)
def test_words_read_as_they_were_written(words):
    [shown] = PARSER.parse(escape_line(words))[1].children
    assert shown.content.replace(ZERO_WIDTH_SPACE, "") == words


def test_a_secret_is_hidden_even_where_the_cut_falls_inside_it(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "a-long*secret-value")
    for show in (escape_line, code_span, escape_paragraphs):
        assert "long" not in show("See a-long*secret-value", 16)


def test_backticks_stay_code():
    assert escape_line("Use `a<b>` here") == "Use `a<b>` here"


def test_a_template_is_live_and_its_values_are_not():
    filled = fill_template("{goal} {other} (closes #2)", goal="fixes #1 [skip ci] {other}")
    assert filled == f"fixes #{ZERO_WIDTH_SPACE}1 [{ZERO_WIDTH_SPACE}skip ci] {{other}} {{other}} (closes #2)"


@given(st.lists(st.text("aé", min_size=1, max_size=90)), st.integers(70, 300))
def test_shortening_keeps_whole_blocks_and_counts_the_rest(blocks, limit):
    short = join_within_limit(blocks, limit, "See the log.")
    assert count_bytes(short) <= limit
    kept = [block for block in short.split("\n\n") if block in blocks]
    assert kept == blocks or f": {len(blocks) - len(kept)} section" in short
