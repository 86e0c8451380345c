"""Turns a QuickJS stack into a file and a line.

QuickJS calls all code "<input>", so each script of a run is given its own range of line numbers.
"""

import re

from bot.workflow.js.script import Script, format_with_source

PRELUDE_LINES = 1000


class SourceMap:
    def __init__(self, main: Script) -> None:
        self._main = main
        self._offsets = {main: 0}
        self.prelude_offset = _length(main)
        self._end = self.prelude_offset + PRELUDE_LINES

    def place(self, script: Script) -> dict[str, object]:
        """What the prelude needs to compile the script."""
        if script not in self._offsets:
            self._offsets[script] = self._end
            self._end += _length(script)
        return {"offset": self._offsets[script], "code": script.code, "dialect": script.dialect}

    def explain(self, message: str, trace: str) -> str:
        """The message, at the innermost line of the trace that is a script's."""
        for frame in re.finditer(r"<input>:(\d+)", trace):
            for script, offset in self._offsets.items():
                if 0 < (line := int(frame[1]) - offset) <= _length(script):
                    return format_with_source(script.path, script.source, line, message)
        return f"{self._main.path}: {message}"


def _length(script: Script) -> int:
    return script.code.count("\n") + 1
