import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.verify.checks.templates import fill_placeholders

PRINT = "printf %s/"
NAMES = st.lists(st.text("a \"'$`\\;*\n{}é#~", min_size=1), min_size=1, max_size=3)


@pytest.mark.parametrize(
    "command",
    [
        f"{PRINT} {{files}}",
        f'{PRINT} "{{files}}"',
        f"sh -c '{PRINT} {{files}}'",
        f'sh -c "{PRINT} {{files}}"',
        f""": \\' "'"; {PRINT} {{files}}""",
    ],
)
@settings(max_examples=25)
@given(NAMES)
def test_any_file_name_reaches_the_program_as_one_word(command, names):
    printed = subprocess.run(
        ["sh", "-c", fill_placeholders(command, names)], capture_output=True, check=True
    ).stdout
    assert os.fsdecode(printed).split("/")[:-1] == names
