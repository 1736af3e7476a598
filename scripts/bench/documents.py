#!/usr/bin/env python3
"""Time `check` against one page and against many, each as a new process. Run nothing beside it."""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import own
import tables
from measure import peak_bytes_at_end

WORDS_A_PAGE = 500
PAGES = [1, 1000, 10_000]
ROUNDS = 2


def pages_of(paragraphs: list[str], count: int) -> str:
    """Real paragraphs in a random order. Each copy has a word of its own, as a growing text would."""
    parts: list[str] = []
    draw, words = random.Random(0), 0
    while words < count * WORDS_A_PAGE:
        parts.append(f"Item{len(parts)}x. {draw.choice(paragraphs)}")
        words += len(parts[-1].split())
    return "\n\n".join(parts)


def check(reply: Path, sources: Path) -> tuple[float, int]:
    started = time.perf_counter()
    command = [own.CLEANSE, "--quiet", "check", str(reply), "--context-file", str(sources)]
    peak = peak_bytes_at_end(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with SQuAD and RAGTruth")
    data = parser.parse_args().data
    squad = json.loads((data / "squad-v1.1-dev-half.json").read_bytes())["data"]
    paragraphs = [one["context"] for article in squad for one in article["paragraphs"]]
    rows = map(json.loads, (data / "ragtruth-part.jsonl").read_bytes().splitlines())
    row = next(
        row for row in rows if row["task"] == "summary" and 480 < len(row["context"].split()) < 520
    )
    with tempfile.TemporaryDirectory() as scratch:
        reply, folders = Path(scratch, "reply.txt"), [Path(scratch, str(count)) for count in PAGES]
        reply.write_text(row["answer"], encoding="utf-8")
        for count, folder in zip(PAGES, folders, strict=True):
            folder.mkdir()
            text = f"{pages_of(paragraphs, count - 1)}\n\n{row['context']}"
            (folder / "all.txt").write_text(text, encoding="utf-8")
        check(reply, folders[0])
        firsts = [check(reply, folder) for folder in folders]
        rounds = [[check(reply, folder)[0] for folder in folders] for _ in range(ROUNDS)]
        sizes = [os.path.getsize(folder / "all.txt") for folder in folders]
    again = [sum(times) / ROUNDS for times in zip(*rounds, strict=True)]
    found = [
        [
            f"{count:,}",
            f"{size / 1e6:.1f}",
            f"{first:.1f}",
            f"{peak / 1e9:.2f}",
            f"{later:.1f}",
            f"{later / again[0]:.2f}",
        ]
        for count, size, (first, peak), later in zip(PAGES, sizes, firsts, again, strict=True)
    ]
    print(
        tables.table(
            [
                "pages",
                "MB",
                "the first check (s)",
                "its peak (GB)",
                "a later one (s)",
                "over one page's",
            ],
            found,
        )
    )


if __name__ == "__main__":
    main()
