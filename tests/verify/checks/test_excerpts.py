import pytest

from bot.verify.checks.excerpts import EXCERPT_CHARS, excerpt_output

FAILURE = "  1) adds\n     AssertionError: expected 3 to equal 4\n      at test/add.js:7:3"


@pytest.mark.parametrize(
    "passing",
    ["  ✓ fails on error {}", "ok {} - fails on error", "test_fails_{} ... ok", "it fails on error {}"],
)
def test_the_failure_comes_first_in_a_long_log(passing):
    noise = "\n".join(map(passing.format, range(2000)))
    coverage = "\n".join(f"file{number}.js | 100 | 100" for number in range(1000))
    excerpt = excerpt_output(f"{noise}\n{FAILURE}\n{noise}\n{coverage}\nthe end")
    assert FAILURE.strip() in excerpt[:400]
    assert excerpt.endswith("the end")
    assert len(excerpt) < EXCERPT_CHARS + 100
