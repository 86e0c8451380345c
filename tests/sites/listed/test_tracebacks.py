import pytest

from bot.sites.listed.tracebacks import parse_tracebacks

PYTHON = """Traceback (most recent call last):
  File "/repo/test_a.py", line 3, in test_a
    a.f()
  File "/repo/a.py", line 7, in f
    lib.old()
AttributeError: no old
"""
PYTEST = """_________ test_a _________
    def test_a():
>       a.f()

test_a.py:3:
_ _ _ _ _ _ _ _ _ _ _ _ _
>       lib.old()
E       AttributeError: no old

a.py:7: AttributeError
======== warnings summary ========
b.py:1: DeprecationWarning
"""
NODE = """  1) reads
     TypeError: no old
      at f (file:///repo/a.js:7:3)
      at test/a.js:3:1
"""
JAVA = """java.lang.NoSuchMethodError: no old
\tat org.example.A$B.f(A.java:7)
\tat org.example.ATest.reads(ATest.java:3)
"""
GO_PANIC = "panic: no old\n\ngoroutine 1 [running]:\nx.f()\n\t/repo/a.go:7 +0x1d\n"
GO = "    b_test.go:1: fine\n--- PASS: TestB (0.00s)\n    a_test.go:7: no old\n--- FAIL: TestA (0.00s)\n"
RUST = "thread 'a' panicked at src/a.rs:7:5:\nno old\nnote: run with `RUST_BACKTRACE=1`\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("output", "path"),
    [
        (PYTHON, "/repo/a.py"),
        (PYTEST, "a.py"),
        (NODE, "/repo/a.js"),
        (JAVA, "org/example/A.java"),
        (GO_PANIC, "/repo/a.go"),
        (GO, "a_test.go"),
        (RUST, "src/a.rs"),
    ],
)
def test_a_traceback_gives_its_innermost_frame_first_and_its_message(output, path, newline):
    (found,) = parse_tracebacks(output.replace("\n", newline))
    assert found.frames[0] == (path, 7)
    assert found.message.endswith("no old")
