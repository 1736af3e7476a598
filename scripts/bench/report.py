#!/usr/bin/env python3
"""Time `cleanse report` on logs of growing size, made by repeating the rows of a real one."""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from measure import peak_bytes_at_end

CLEANSE = Path(__file__).resolve().parents[2] / "target" / "release" / "cleanse"


def enlarge(source: Path, target: Path, count: int) -> None:
    header, *lines = source.read_text(encoding="utf-8").splitlines()
    nudge = random.Random(0)
    with target.open("w", encoding="utf-8") as out:
        print(header, file=out)
        for position, line in zip(range(count), itertools.cycle(lines), strict=False):
            row = json.loads(line)
            row["id"], row["position"] = str(position), position
            row["passage"] = row["passage"] and f"{row['passage']}-{position // len(lines)}"
            # Copies would tie, and ties make the statistics cheaper than those of a real run.
            for name, score in row["scores"].items():
                if score not in (None, 1):
                    row["scores"][name] = score * nudge.uniform(0.999, 1)
            print(json.dumps(row), file=out)


def measure(log: Path, form: str) -> tuple[float, int]:
    started = time.perf_counter()
    child = subprocess.Popen([CLEANSE, "report", log, "--format", form], stdout=subprocess.DEVNULL)
    peak = peak_bytes_at_end(child)
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="a log from `cleanse eval`")
    source = parser.parse_args().log

    results: dict[str, list[tuple[float, int]]] = {"table": [], "html": []}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "run.jsonl"
        for count in (10_000, 100_000):
            enlarge(source, log, count)
            for form, found in results.items():
                seconds, peak = measure(log, form)
                found.append((seconds, peak))
                print(f"{form:<5} {count:>7} questions  {seconds:5.1f} s  {peak / 1e6:4.0f} MB")
    for form, (small, large) in results.items():
        time_ratio, memory_ratio = large[0] / small[0], large[1] / small[1]
        print(f"{form:<5} ratio: time {time_ratio:.1f}, memory {memory_ratio:.1f}")


if __name__ == "__main__":
    main()
