"""Fits the formula of `cleanse grade`, or judges it on the other half of the questions."""

import argparse
import hashlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

ROOT = Path(__file__).resolve().parent.parent
Row = dict[str, Any]

# A disputed answer is one of the few that the formula must really decide, so it counts for more.
WEIGHTS = {"evouna": 1.0, "nq301": 1.0, "disputed": 3.0}
# EVOUNA's answers are long, and this many of each half are enough.
MOST_ANSWERS = 1200
PREFACE = """\
# Written by scripts/fit-grader. An answer that no rule decides is right if, beside some reference,
# the intercept plus each weight times its feature is above 0.
"""


def cleanse(arguments: list[str], lines: list[Row]) -> list[Row]:
    stdin = "".join(json.dumps(line) + "\n" for line in lines)
    command = [os.environ["CLEANSE"], "--quiet", *arguments]
    done = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def rank(row: Row) -> bytes:
    """Depends on the question's letters alone, so a question falls alike in every set."""
    letters = "".join(letter for letter in row["question"].lower() if letter.isalnum())
    return hashlib.sha256(letters.encode()).digest()


def disputed(data: Path, file: str) -> list[Row]:
    """The labels name their questions by id, since the questions are not the project's."""
    labels = read(ROOT / "calibrations" / file)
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
        own = sorted(rows, key=rank)[:MOST_ANSWERS]
        grades = cleanse(["grade", "-", "--explain", "--nli", "nli-deberta-v3-base", *flags], own)
        sets[name] = [row | {"grade": grade} for row, grade in zip(own, grades, strict=True)]
    return sets


def fit(sets: dict[str, list[Row]]) -> str:
    """An answer is right if it matches any reference, so each round fits on its best one so far."""
    rows = [(row, WEIGHTS[name]) for name in sets for row in sets[name] if row["grade"]["weighed"]]
    names = list(rows[0][0]["grade"]["weighed"][0]["features"])
    tables = [
        np.array([list(one["features"].values()) for one in row["grade"]["weighed"]])
        for row, _ in rows
    ]
    inputs = np.array([table[0] for table in tables])
    labels, weights = [row["correct"] for row, _ in rows], [weight for _, weight in rows]
    model = LogisticRegression(max_iter=5000)
    for _ in range(5):
        model.fit(inputs, labels, sample_weight=weights)
        inputs = np.array([table[(table @ model.coef_[0]).argmax()] for table in tables])
    lines = [f"{name} = {weight:.4f}\n" for name, weight in zip(names, model.coef_[0], strict=True)]
    return f"{PREFACE}\nintercept = {model.intercept_[0]:.4f}\n\n[weights]\n{''.join(lines)}"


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


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/fit-grader", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the question sets")
    parser.add_argument("--judge", action="store_true", help="judge the formula, and fit nothing")
    arguments, flags = parser.parse_known_args()
    sets = graded_half(arguments.data, int(arguments.judge), flags)
    if arguments.judge:
        judge(sets)
    else:
        (ROOT / "calibrations/grader.toml").write_text(fit(sets))


if __name__ == "__main__":
    main()
