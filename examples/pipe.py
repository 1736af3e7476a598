#!/usr/bin/env python3
"""Hold `cleanse ask --jsonl` open as a pipe, so that the models load only once.

Run it with cleanse on the PATH. Its arguments go to cleanse.
"""

import json
import subprocess
import sys
from typing import Any


class Cleanse:
    def __init__(self, *flags: str) -> None:
        self.process = subprocess.Popen(
            ["cleanse", "ask", "--jsonl", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def ask(self, question: str, **fields: str) -> dict[str, Any]:
        """`fields` may hold id, context and answer. Each line in gives one line out."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"question": question, **fields}), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"cleanse ended with exit code {self.process.wait()}")
        result: dict[str, Any] = json.loads(line)
        return result

    def close(self) -> None:
        self.process.communicate()


def main() -> None:
    cleanse = Cleanse(*sys.argv[1:])
    question = "What is the capital of France?"
    for result in (cleanse.ask(question), cleanse.ask(question, answer="Lyon")):
        if result["status"] == "ok":
            print(f"{result['answer']['text']!r}: {result['verdict']}")
        else:
            print(result["status"], result.get("error", ""))
    cleanse.close()


if __name__ == "__main__":
    main()
