"""The child process that runs a script in QuickJS, under limits on time, memory and stack.

To start quickly, it runs as a file and imports nothing from bot. Each line on stdin is a marker and a
message. The marker "+" resets the script's time limit. The answer is the script's events, one on each line,
and then an empty line.
"""

import json
import re
import signal
import sys
import time
from pathlib import Path

import quickjs

STACK_BYTES = 4 << 20
MAX_TIMER_SECONDS = 10**7
GRACE_SECONDS = 0.5
"""A promise's executor can swallow QuickJS's time-out error. SIGPROF ends the process this much later."""
MIN_CHECKED_STEP_SECONDS = 0.0002
"""A shorter step cannot fill the stack, so peak memory is not read after it."""


class Interpreter:
    """A QuickJS context with the prelude loaded and the limits set."""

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

    def step(self, reset_timer: bool, message: str) -> str:
        """Deliver a message, run the script until it is idle, and return its events as JSON lines."""
        # While a CPU timer is set, the CPU clock may advance only in ticks of several milliseconds.
        started, wall_started = time.process_time(), time.monotonic()
        if reset_timer:
            self.deadline = started + self.seconds
        self.set_time_limit(self.deadline - started)
        trace = ""
        try:
            self.receive(message)
            while time.process_time() < self.deadline and self.context.execute_pending_job():
                pass
        except quickjs.JSException as error:
            trace = str(error)
        ended = time.process_time()
        is_long = time.monotonic() - wall_started > MIN_CHECKED_STEP_SECONDS
        limit = self.find_exceeded_memory_limit() if is_long else None
        if not limit and (ended >= self.deadline or "interrupted" in trace):
            limit = "time"
        if not limit and not trace:
            return str(self.take())
        return self.format_limit_events(limit or "memory", trace)

    def set_time_limit(self, seconds: float) -> None:
        seconds = min(max(seconds, 0), MAX_TIMER_SECONDS)
        self.context.set_time_limit(seconds)
        signal.setitimer(signal.ITIMER_PROF, seconds + GRACE_SECONDS)

    def find_exceeded_memory_limit(self) -> str | None:
        """Return "memory" or "stack" if the process has ever exceeded that limit, or else None.

        A script can catch the errors for a full stack or heap, so this reads the peaks that Linux records.
        """
        try:
            status = Path("/proc/self/status").read_bytes()
        except OSError:
            return None
        peaks = {name: int(size) << 10 for name, size in re.findall(rb"(VmStk|VmHWM):\s*(\d+)", status)}
        if peaks.get(b"VmHWM", 0) > self.memory:
            return "memory"
        return "stack" if peaks.get(b"VmStk", 0) > STACK_BYTES * 0.98 else None

    def format_limit_events(self, limit: str, trace: str) -> str:
        """Return the pending log lines and a "limit" event. Pending calls are dropped, to cost nothing."""
        self.set_time_limit(self.seconds + GRACE_SECONDS)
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
