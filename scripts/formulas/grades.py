"""Writes the grader's feature table, or judges the grader on the other half of the questions.

Arguments: `fit` or `judge`, DATA_FOLDER, and then flags for cleanse.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

from features import CALIBRATIONS, Row, read, write

# A disputed answer is one of the few that the formula must really decide, so it counts for more.
REPEATS = {"evouna": 1, "nq301": 1, "disputed": 3}
# EVOUNA's answers are long, and this many of each half are enough.
MOST_ANSWERS = 1200


def cleanse(arguments: list[str], lines: list[Row]) -> list[Row]:
    stdin = "".join(json.dumps(line) + "\n" for line in lines)
    command = [os.environ["CLEANSE"], "--quiet", *arguments]
    done = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def rank(row: Row) -> bytes:
    """Depends on the question's letters alone, so a question falls alike in every set."""
    letters = "".join(letter for letter in row["question"].lower() if letter.isalnum())
    return hashlib.sha256(letters.encode()).digest()


def disputed(data: Path, file: str) -> list[Row]:
    """The labels name their questions by id, since the questions are not the project's."""
    labels = read(CALIBRATIONS / file)
    questions = {
        (name, line["id"]): line
        for name in {label["data"] for label in labels}
        for line in cleanse(["eval", str(data / name), "--dry-run"], [])
    }
    return [questions[label["data"], label["id"]] | label for label in labels]


def graded_half(data: Path, half: int, flags: list[str]) -> dict[str, list[Row]]:
    sets = {name: read(data / f"{name}-part.jsonl") for name in ("evouna", "nq301")}
    sets["disputed"] = disputed(data, "grader-labels.jsonl")
    sets = {name: [row for row in sets[name] if rank(row)[-1] % 2 == half] for name in sets}
    if half:
        # The rules were chosen on both halves of the disputed answers, so others judge them.
        sets["disputed"] = disputed(data, "grader-labels-held-out.jsonl")
    for name, rows in sets.items():
        kept = sorted(rows, key=rank)[:MOST_ANSWERS]
        grades = cleanse(["grade", "-", "--explain", "--nli", "nli-deberta-v3-base", *flags], kept)
        sets[name] = [row | {"grade": grade} for row, grade in zip(kept, grades, strict=True)]
    return sets


def write_features(sets: dict[str, list[Row]]) -> None:
    """An answer is right if it matches any reference, so its best one so far stands for it."""
    rows = [row for name in sets for row in sets[name] * REPEATS[name] if row["grade"]["weighed"]]
    best = [max(row["grade"]["weighed"], key=lambda one: one["log_odds"]) for row in rows]
    write("grades", [{"right": row["correct"]} for row in rows], [one["features"] for one in best])


def judge(sets: dict[str, list[Row]]) -> None:
    print("| set | answers | right | agreement (%) | wrongly passed | wrongly failed |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, rows in sets.items():
        pairs = [(row["correct"], row["grade"]["correct"]) for row in rows]
        passed, failed = pairs.count((False, True)), pairs.count((True, False))
        right, agreement = (
            sum(label for label, _ in pairs),
            100 * (1 - (passed + failed) / len(rows)),
        )
        print(f"| {name} | {len(rows)} | {right} | {agreement:.1f} | {passed} | {failed} |")


if __name__ == "__main__":
    judges = sys.argv[1] == "judge"
    (judge if judges else write_features)(graded_half(Path(sys.argv[2]), judges, sys.argv[3:]))
