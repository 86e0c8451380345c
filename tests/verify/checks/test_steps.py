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
        ("case a in a) false | cat;; esac", ["false"]),
        ('echo "$(false)"', ["false"]),
        ("echo `false` é $(echo $(expr 0))", ["false", "expr 0"]),
        ("export OUT=$(false | cat)", ["false"]),
        ("for x in $(false); do true; done", ["false"]),
        ('if [ -n "$(false)" ]; then exit 1; fi', ["false"]),
        ("cat <(false)", ["false"]),
        ("head -1 <(seq 100000)", []),
        ('test -z "$(grep x /dev/null)"', []),
        ("echo '$(false)' $((1 + 2)) $(< /dev/null)", []),
        ("cat <<E\n$(echo a; echo b)\nE", []),
        ("echo `echo \\`echo a; echo b\\``", []),
        ("bash -c 'false | tee'", ["false"]),
        ("A=1 timeout 9 /bin/sh -uc 'false; echo $0 $A' name", ["false"]),
        ('bash -o noglob -c "expr \\"0\\" | cat; echo \\$? $UID"', ['expr "0"']),
        ("sh -c 'expr '\\''0'\\''; echo done'", ["expr '0'"]),
        ("sh -c 'bash -c \"false | cat\"'", ["false"]),
        ("sh -c 'echo $(false)'", ["false"]),
        ("echo $(sh -c 'false; true')", ["false"]),
        ("echo a | xargs sh -c 'false | cat'", ["false"]),
        ("echo a/b | xargs -I_ sh -c 'echo _ | cat'", []),
        ("eval 'false | cat'", ["false"]),
        ("sh -ec 'seq 50000 | head -1'", []),
        ("if sh -c 'false; true'; then true; fi", []),
        ("echo sh -c 'false | cat'", []),
        ("set -e; sh -c 'true; true'; false; true", ["false"]),
    ],
)
def test_recording_steps_keeps_what_a_check_means(tmp_path, check, failed):
    parsed, log = steps.parse_steps(check), tmp_path / "the 'steps' $log"
    script = steps.instrument(check, parsed, log)

    plain, recorded = (subprocess.run(["bash", "-c", text], capture_output=True) for text in (check, script))

    assert (recorded.returncode, recorded.stdout) == (plain.returncode, plain.stdout)
    assert [step.text for step in steps.read_codes(parsed, log, recorded.returncode) if step.failed] == failed
