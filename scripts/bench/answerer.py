"""A process that answers one JSON line with another."""

import json
import subprocess
import sys
import time
from typing import Any

from measure import peak_bytes_at_end

Row = dict[str, Any]


class Answerer:
    def __init__(self, *command: str) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, line: Row) -> tuple[float, Row]:
        """Gives the seconds that it took, and the reply."""
        assert self.process.stdin and self.process.stdout
        started = time.perf_counter()
        self.process.stdin.write(json.dumps(line).encode() + b"\n")
        self.process.stdin.flush()
        reply = self.process.stdout.readline() or sys.exit(f"error: {self.process.args!r} failed")
        return time.perf_counter() - started, json.loads(reply)

    def close(self) -> int:
        """Gives the peak memory in bytes. The benchmark ends here if any line has failed."""
        assert self.process.stdin
        self.process.stdin.close()
        return peak_bytes_at_end(self.process)
