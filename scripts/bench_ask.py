#!/usr/bin/env python3
"""Time whole assessments against the greedy answer alone, and report peak memory.

Both are timed in one process with the models loaded, question by question.
Flags that are not listed here go to cleanse.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

CLEANSE = Path(__file__).resolve().parent.parent / "target" / "release" / "cleanse"


def cleanse(*arguments: str, stdin: str = "") -> str:
    command = [str(CLEANSE), *arguments]
    done = subprocess.run(command, input=stdin, text=True, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout


def peak_bytes(usage: resource.struct_rusage) -> int:
    # macOS counts bytes, and Linux kibibytes.
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a file that `cleanse eval` reads")
    parser.add_argument("--limit", type=int, default=30, help="how many questions to time")
    options, flags = parser.parse_known_args()

    # One more than is timed: the first also reads the instructions, once for all.
    questions = cleanse("eval", options.data, "--limit", str(options.limit + 1), "--dry-run")
    lines = cleanse("benchmark", *flags, stdin=questions).splitlines()
    rows = [json.loads(line) for line in lines[1:]]

    greedy = sum(row["greedy_s"] for row in rows) / len(rows)
    whole = sum(row["whole_s"] for row in rows) / len(rows)
    print(f"questions          {len(rows)}")
    print(f"greedy answer      {greedy:.2f} s")
    print(f"whole assessment   {whole:.2f} s")
    for stage in ("prefill", "decode", "nli"):
        seconds = sum(row["timings"][f"{stage}_ms"] for row in rows) / len(rows) / 1000
        print(f"  {stage:<16} {seconds:.2f} s")
    print(f"NLI pairs          {sum(row['pairs'] for row in rows) / len(rows):.1f}")
    print(f"ratio              {whole / greedy:.2f}")
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_CHILDREN))
    print(f"peak memory        {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
