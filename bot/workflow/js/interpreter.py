"""The realm's process: QuickJS and its limits. To start quickly, it runs as a file and imports none of ours.

Each line on stdin is a mark and a message. The mark is "+" when the script's time starts afresh. The answer
is the script's events, a line each, then an empty line.
"""

import json
import re
import signal
import sys
import time
from pathlib import Path

import quickjs

STACK_BYTES = 4 << 20
LONGEST_TIMER_SECONDS = 10**7
GRACE_SECONDS = 0.5
"""QuickJS's own interruption names a line, but a promise's executor swallows it. Then SIGPROF ends us."""
WATCHED_SECONDS = 0.0002
"""No shorter step can fill the stack, so the many short ones skip the look at the peaks."""


class Interpreter:
    def __init__(self, seconds: float, memory: int, offset: int) -> None:
        self.seconds = seconds
        self.memory = memory
        self.deadline = 0.0
        self.context = quickjs.Context()
        # An array grows by half at a time, so one that is refused here has passed `memory` already.
        self.context.set_memory_limit(memory * 8 // 5)
        self.context.set_max_stack_size(STACK_BYTES)
        prelude, helix = (
            Path(__file__).with_name(name).read_text("utf-8") for name in ("prelude.js", "helix.js")
        )
        bridge = self.context.eval("\n" * offset + f"({prelude})({{ __proto__: null, helix: {helix} }})")
        member = self.context.eval("(object, name) => object[name]")
        self.receive, self.take = member(bridge, "receive"), member(bridge, "take")

    def step(self, fresh: bool, message: str) -> str:
        """Runs the script until it is idle."""
        started = time.process_time()
        if fresh:
            self.deadline = started + self.seconds
        self.allow(self.deadline - started)
        trace = ""
        try:
            self.receive(message)
            while time.process_time() < self.deadline and self.context.execute_pending_job():
                pass
        except quickjs.JSException as error:
            trace = str(error)
        ended = time.process_time()
        limit = self.peak_passed() if ended - started > WATCHED_SECONDS else None
        if not limit and (ended >= self.deadline or "interrupted" in trace):
            limit = "time"
        if not limit and not trace:
            return str(self.take())
        return self.last_words(limit or "memory", trace)

    def allow(self, seconds: float) -> None:
        seconds = min(max(seconds, 0), LONGEST_TIMER_SECONDS)
        self.context.set_time_limit(seconds)
        signal.setitimer(signal.ITIMER_PROF, seconds + GRACE_SECONDS)

    def peak_passed(self) -> str | None:
        """A script can catch the errors for a full stack and a full heap, but Linux remembers the peaks."""
        try:
            status = Path("/proc/self/status").read_bytes()
        except OSError:
            return None
        peaks = {name: int(size) << 10 for name, size in re.findall(rb"(VmStk|VmHWM):\s*(\d+)", status)}
        if peaks.get(b"VmHWM", 0) > self.memory:
            return "memory"
        return "stack" if peaks.get(b"VmStk", 0) > STACK_BYTES * 0.98 else None

    def last_words(self, limit: str, trace: str) -> str:
        """The log up to the limit is kept. The calls are not, so that nothing is spent on them."""
        self.allow(self.seconds + GRACE_SECONDS)
        self.context.set_memory_limit(self.memory * 3)
        events = self.take()
        errors = re.findall(r'^\["(?:failed|dropped)".*', events, re.MULTILINE)
        logs = re.findall(r'^\["log".*\n', events, re.MULTILINE)
        return "".join(logs) + json.dumps(["limit", limit, trace or "".join(errors[-1:])]) + "\n"


def main() -> None:
    interpreter = Interpreter(float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
    while mark := sys.stdin.buffer.read(1):
        events = interpreter.step(mark == b"+", sys.stdin.buffer.readline().decode())
        sys.stdout.buffer.write((events or "\n").encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
