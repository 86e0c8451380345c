import subprocess

import pytest

from bot.verify.checks import steps


@pytest.mark.parametrize(
    ("check", "failed"),
    [
        ("true && ! { true && false; }", []),
        ("! { true; true; }", []),
        ("false; ! { false; }", ["false"]),
        ("! { false; } && false; true", ["false"]),
        ("! { false; } | false; true", []),
        ("! if true; then false; fi; false; true", ["false"]),
        ("time { false; true; }", ["false"]),
        ("time -p for x in a; do false; done; true", ["false"]),
        ("echo 'é ! { a'; false; true", ["false"]),
        ("coproc job { true; }; wait", []),
    ],
)
def test_recording_steps_keeps_what_a_check_means(tmp_path, check, failed):
    parsed, log = steps.parse_steps(check), tmp_path / "log"
    script = f"{steps.define_recorder(log)}; {steps.instrument(check, parsed)}"

    plain, recorded = (subprocess.run(["bash", "-c", text], capture_output=True) for text in (check, script))

    assert (recorded.returncode, recorded.stdout) == (plain.returncode, plain.stdout)
    assert [step.text for step in steps.read_codes(parsed, log, recorded.returncode) if step.failed] == failed
