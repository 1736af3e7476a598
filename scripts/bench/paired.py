#!/usr/bin/env python3
"""Time the probability, `check` and `ask --long` in turns with what they are set against.

The replies are RAGTruth's summaries of about 150 words, each with a source of about 600. It also
gives the memory that the longest entailment pairs take. Run nothing beside it.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import own
import tables
from answerer import Answerer, Row

QUESTIONS = Path(__file__).with_name("long-questions.txt")
RATIOS = [
    ("`ask` on SQuAD, with the built-in probability / without", "rated", "unrated"),
    ("`check` / the model writing the reply", "check", "write"),
    ("`check` with ten times the sources / once", "ten times", "check"),
    ("`ask --long` without sources / the plain answer", "long", "plain"),
]
spent: dict[str, list[float]] = defaultdict(list)


class Timed(Answerer):
    """Its first line loads the models, and is not timed."""

    def __init__(self, first: Row, *arguments: str) -> None:
        super().__init__(own.CLEANSE, "--quiet", *arguments)
        self.ask(first)

    def time(self, name: str, line: Row) -> None:
        spent[name].append(self.ask(line)[0])


def time_probability(data: Path, count: int) -> None:
    first = {"question": "Where?", "context": "In Oslo."}
    rated = Timed(first, "ask", "--jsonl")
    unrated = Timed(first, "ask", "--jsonl", "--calibration", "none")
    for line in own.questions(data / "squad-bench.json", count):
        rated.time("rated", line)
        unrated.time("unrated", line)
    rated.close()
    unrated.close()


def time_long_answers(summaries: dict[str, str], count: int) -> int:
    """Gives the peak memory of `check`."""
    of_600 = [source for source in summaries if 540 <= len(source.split()) <= 660]
    chosen = sorted(of_600, key=lambda source: abs(len(summaries[source].split()) - 150))
    questions = QUESTIONS.read_text(encoding="utf-8").splitlines()
    checker = Timed({"context": "It rains.", "answer": "It rains."}, "check", "--jsonl")
    # 150 words are about 200 tokens.
    plain = Timed({"question": "Hi"}, "benchmark", "--prompt", "long", "-n", "200")
    judged = Timed({"question": "Hi"}, "ask", "--long", "--jsonl", "-n", "200")
    for source, question in zip(chosen[:count], questions, strict=False):
        reply, others = summaries[source], [other for other in of_600 if other != source][:9]
        plain.time("write", {"context": source, "question": "Summarise this in 150 words."})
        checker.time("check", {"context": source, "answer": reply})
        checker.time("ten times", {"context": [source, *others], "answer": reply})
        plain.time("plain", {"question": question})
        judged.time("long", {"question": question})
    plain.close()
    judged.close()
    return checker.close()


def peak_with_long_pairs(summaries: dict[str, str], has_kernel: bool) -> int:
    """Any two samples nearly fill the entailment model. The language model is tiny beside it."""
    samples = [" ".join(source.split()[:700]) for source in sorted(summaries, key=len)[-3:]]
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as settings:
        print(f"[engine]\nown_kernel = {json.dumps(has_kernel)}", file=settings, flush=True)
        flags = ["--config", settings.name, "-m", "smollm2-135m:Q8_0", "--prompt", "paper"]
        scorer = Timed({"question": "What happened?", "samples": samples}, "score", "-", *flags)
    return scorer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with SQuAD and RAGTruth")
    parser.add_argument("--questions", type=int, default=15)
    parser.add_argument("--replies", type=int, default=3)
    options = parser.parse_args()
    time_probability(options.data, options.questions)
    summaries = own.summaries(options.data)
    peak = time_long_answers(summaries, options.replies)

    def row(title: str, *names: str) -> list[str]:
        slow, fast = (sum(spent[name]) / len(spent[name]) for name in names)
        return [title, f"{slow / fast:.2f}", f"{slow:.1f} / {fast:.1f}"]

    print(tables.table(["", "ratio", "seconds each"], [row(*ratio) for ratio in RATIOS]))
    print(f"`check` peaks at {peak / 1e9:.2f} GB.")
    on, off = (peak_with_long_pairs(summaries, has_kernel) / 1e9 for has_kernel in (True, False))
    print(f"With the longest pairs `score` peaks at {on:.2f} GB, and {off:.2f} without the kernel.")


if __name__ == "__main__":
    main()
