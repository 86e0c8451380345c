import subprocess

import pytest

from bot.verify.checks import steps


def run_in_bash(script, folder):
    return subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True)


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
        ("/usr/bin/env bash -c 'false | cat'", ["false"]),
        ('eval "echo" a && true', []),
        ('X=; eval "$X" && echo a', []),
        ("X='echo a; # b'; sh -c \"$X\" && true", []),
        ("timeout 9 ./ssh host sh -c 'true && echo a'", []),
        ("mkdir -p a && cd $_ && ls -d ../a", []),
        ("sh - <<E 2>&1 | cat\nexit 3\nE", ["sh -"]),
        ("sh -<<E | cat\nexit 3\nE", ["sh -"]),
        ("true && sh - 2>&1 <<'E'\nexit 3\nE\necho done", ["sh - 2>&1"]),
        ("cat <<E | false | cat\na\nE", ["false"]),
        ("cat <<E >f && false\na\nE\ncat f", ["false"]),
        ("sh <<E -s a\necho \\$1\nE\ntrue", []),
        ("sh -c 'cat <<E && false\na\nE\ntrue'", ["false"]),
    ],
)
def test_recording_steps_keeps_what_a_check_means(tmp_path, check, failed):
    parsed, log = steps.parse_steps(check), tmp_path / "the 'steps' $log"
    script = steps.instrument(check, parsed, log)
    (tmp_path / "ssh").write_text('#!/bin/sh\nshift; exec sh -c "$*"')
    (tmp_path / "ssh").chmod(0o755)

    plain, recorded = (run_in_bash(text, tmp_path) for text in (check, script))

    assert (recorded.returncode, recorded.stdout) == (plain.returncode, plain.stdout)
    assert [step.text for step in steps.read_codes(parsed, log, recorded.returncode) if step.failed] == failed


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("echo $(false && echo -n auto)", True),
        ("echo $(false 2>&1 && echo a || echo b)", True),
        ("echo $(false | cat || true)", True),
        ("echo $({ false; } 2>&1 || echo b)", True),
        ("sh <<E || expr 1\nexit 1\nE", True),
        ("sh <<E\nexit 1\nE\n[ $? = 1 ]", True),
        ("echo $(false && expr 1)", False),
        ("echo $(false) $(true || echo b) || true", False),
        ("sh <<E || true\nexit 1\nE", False),
    ],
)
def test_a_failure_is_expected_only_if_the_check_has_an_answer_to_it(tmp_path, check, expected):
    parsed, log = steps.parse_steps(check), tmp_path / "log"
    ran = steps.read_codes(
        parsed, log, run_in_bash(steps.instrument(check, parsed, log), tmp_path).returncode
    )

    assert [steps.is_expected_to_fail(step, ran) for step in ran if step.failed] == [expected]
