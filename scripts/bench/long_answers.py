#!/usr/bin/env python3
"""Time `check` and `ask --long` beside the plain answer, and print the ratios. Run nothing beside it.

The replies are RAGTruth's summaries of about 150 words, each with a source of about 600.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import own
import tables
from measure import peak_bytes_at_end

Row = dict[str, Any]
QUESTIONS = Path(__file__).parent.parent.parent / "calibrations/long-questions.txt"


class Answerer:
    """One process that answers line by line, so that loading its models is not timed."""

    def __init__(self, first: Row, *arguments: str) -> None:
        command = [own.CLEANSE, "--quiet", *arguments]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.seconds(first)

    def seconds(self, line: Row) -> float:
        assert self.process.stdin and self.process.stdout
        started = time.perf_counter()
        self.process.stdin.write(json.dumps(line).encode() + b"\n")
        self.process.stdin.flush()
        self.process.stdout.readline()
        return time.perf_counter() - started

    def close(self) -> int:
        """Gives the peak memory in bytes. The benchmark ends here if any line has failed."""
        assert self.process.stdin
        self.process.stdin.close()
        return peak_bytes_at_end(self.process)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with ragtruth-part.jsonl")
    parser.add_argument("--replies", type=int, default=4)
    options = parser.parse_args()
    rows = map(json.loads, (options.data / "ragtruth-part.jsonl").read_bytes().splitlines())
    summaries = {row["context"]: row["answer"] for row in rows if row["task"] == "summary"}
    of_600 = [source for source in summaries if 540 <= len(source.split()) <= 660]
    chosen = sorted(of_600, key=lambda source: abs(len(summaries[source].split()) - 150))
    questions = QUESTIONS.read_text(encoding="utf-8").splitlines()

    checker = Answerer({"context": "It rains.", "answer": "It rains."}, "check", "--jsonl")
    # 150 words are about 200 tokens.
    plain = Answerer({"question": "Hi"}, "benchmark", "--prompt", "long", "-n", "200")
    judged = Answerer({"question": "Hi"}, "ask", "--long", "--jsonl", "-n", "200")
    spent = dict.fromkeys(["write", "check", "ten times", "plain", "long"], 0.0)
    for source, question in zip(chosen[: options.replies], questions, strict=False):
        reply, others = summaries[source], [other for other in of_600 if other != source][:9]
        spent["write"] += plain.seconds({"context": source, "question": "Summarise in 150 words."})
        spent["check"] += checker.seconds({"context": source, "answer": reply})
        spent["ten times"] += checker.seconds({"context": [source, *others], "answer": reply})
        spent["plain"] += plain.seconds({"question": question})
        spent["long"] += judged.seconds({"question": question})
    peak = checker.close()
    plain.close()
    judged.close()

    def ratio(title: str, slow: str, fast: str) -> list[str]:
        each = [f"{spent[name] / options.replies:.1f}" for name in (slow, fast)]
        return [title, f"{spent[slow] / spent[fast]:.2f}", " / ".join(each)]

    found = [
        ratio("`check` / the model writing the reply", "check", "write"),
        ratio("ten times the sources / once", "ten times", "check"),
        ratio("`ask --long` without sources / the plain answer", "long", "plain"),
        ["`check`'s peak memory, GB", f"{peak / 1e9:.2f}", ""],
    ]
    print(tables.table(["", "ratio", "seconds each"], found))


if __name__ == "__main__":
    main()
