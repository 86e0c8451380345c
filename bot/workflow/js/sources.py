"""Turns a QuickJS stack into a file and a line.

QuickJS calls all code "<input>", so each script of a run is given its own range of line numbers.
"""

import re

from bot.workflow.js.script import Script, format_with_source

PRELUDE_LINES = 1000


class SourceMap:
    """Maps the line numbers in QuickJS stack traces back to the scripts of one run."""

    def __init__(self, main: Script) -> None:
        self._main = main
        self._offsets = {main: 0}
        self.prelude_offset = _count_lines(main)
        self._end = self.prelude_offset + PRELUDE_LINES

    def register(self, script: Script) -> dict[str, object]:
        """Reserve line numbers for a script, and return what the prelude needs to compile it."""
        if script not in self._offsets:
            self._offsets[script] = self._end
            self._end += _count_lines(script)
        return {"offset": self._offsets[script], "code": script.code, "dialect": script.dialect}

    def locate_error(self, message: str, trace: str) -> str:
        """Return the message with the file and line of the trace's innermost frame in a script."""
        for frame in re.finditer(r"<input>:(\d+)", trace):
            for script, offset in self._offsets.items():
                if 0 < (line := int(frame[1]) - offset) <= _count_lines(script):
                    return format_with_source(script.path, script.source, line, message)
        return f"{self._main.path}: {message}"


def _count_lines(script: Script) -> int:
    return script.code.count("\n") + 1
