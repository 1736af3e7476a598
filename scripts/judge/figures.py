"""Checks the judging sets, and prints each one's figures beside those of word overlap.

figures.py CLEANSE DATA_FOLDER OUT_FOLDER [flags for cleanse]
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from sentence_sets import ragtruth

Row = dict[str, Any]
Rated = list[tuple[float, bool]]
DOUBTFUL, SURE = 0.7, 0.9
NOT_READ = ("set", "group", "lang", "task")
# Of each task's held-out replies, the first so many sources give one each.
RAGTRUTH_SOURCES = 28


def lines(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def auroc(rated: Rated) -> float:
    wrong = [score for score, is_right in rated if not is_right]
    pairs = ((score, other) for score, is_right in rated if is_right for other in wrong)
    return 100 * mean((score > other) + (score == other) / 2 for score, other in pairs)


def balanced_accuracy(rated: Rated) -> float:
    sides = (
        [(score >= DOUBTFUL) == side for score, is_right in rated if is_right == side]
        for side in (True, False)
    )
    return 100 * mean(map(mean, sides))


def overlap(sentence: str, context: object) -> float:
    words = re.findall(r"\w+", sentence.lower())
    stated = set(
        re.findall(r"\w+", json.dumps(context, ensure_ascii=False).replace("\\n", " ").lower())
    )
    return mean(word in stated for word in words) if words else 1.0


def probability(found: Row) -> float:
    """A reply with no probability counts by its least likely sentence, and as right if it has none."""
    chances = [sentence["probability"] for sentence in found.get("sentences", [])]
    least = min((chance for chance in chances if chance is not None), default=DOUBTFUL)
    return float(least if found["probability"] is None else found["probability"])


def main(cleanse: str, data: Path, out: Path, flags: list[str]) -> None:
    sets = {path.stem: lines(path) for path in sorted((data / "grounding/judge").glob("*.jsonl"))}
    for task in ("qa", "summary", "data2txt"):
        by_source: dict[str, list[Row]] = {}
        for row in ragtruth(data, is_judged=True):
            if row["task"] == task:
                by_source.setdefault(row["id"].split("-")[0], []).append(row)
        chosen = enumerate(list(by_source.values())[:RAGTRUTH_SOURCES])
        sets[f"ragtruth-{task}"] = [rows[at % len(rows)] for at, rows in chosen]

    def check(name: str) -> list[tuple[Row, Row]]:
        given, log = out / f"{name}.jsonl", out / f"{name}-checked.jsonl"
        given.write_text(
            "".join(
                json.dumps({key: row[key] for key in row if key not in NOT_READ}) + "\n"
                for row in sets[name]
            )
        )
        command = [
            cleanse,
            "check",
            "--jsonl",
            str(given),
            "--out",
            str(log),
            "-q",
            "-t",
            "1",
            *flags,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        by_id = {row["id"]: row for row in sets[name]}
        return [(by_id[found["id"]], found) for found in lines(log)[1:]]

    names = sorted(sets, key=lambda name: -sum(len(row["answer"]) for row in sets[name]))
    with ThreadPoolExecutor(2) as pool:
        checked = dict(sorted(zip(names, pool.map(check, names), strict=True)))
    report(checked)


def report(checked: dict[str, list[tuple[Row, Row]]]) -> None:
    figures, every, sentences = [], Rated(), Rated()
    print(
        "| set | replies | AUROC | word overlap | balanced accuracy |\n| --- | --: | --: | --: | --: |"
    )
    for name, pairs in checked.items():
        if name.startswith("ragtruth"):
            own = [
                (
                    one["probability"],
                    not any(a < one["end"] and b > one["start"] for a, b in row["wrong"]),
                )
                for row, found in pairs
                for one in found["sentences"]
                if one["probability"] is not None
            ]
            sentences += own
            print(
                f"| {name}, by sentence | {len(own)} | {auroc(own):.1f} | | {balanced_accuracy(own):.1f} |"
            )
            continue
        rated = [(probability(found), row["correct"]) for row, found in pairs]
        by_words = [
            (
                min(
                    (overlap(one["text"], row["context"]) for one in found.get("sentences", [])),
                    default=1.0,
                ),
                row["correct"],
            )
            for row, found in pairs
        ]
        every += rated
        figures.append([auroc(rated), auroc(by_words), balanced_accuracy(rated)])
        print(
            f"| {name} | {len(rated)} |", " | ".join(f"{figure:.1f}" for figure in figures[-1]), "|"
        )
    print(
        f"| mean | {len(every)} |",
        " | ".join(f"{mean(column):.1f}" for column in zip(*figures, strict=True)),
        "|",
    )
    print(f"RAGTruth's {len(sentences)} sentences: AUROC {auroc(sentences):.1f}")
    for low, high in [(SURE, 1.1), (DOUBTFUL, SURE), (0.3, DOUBTFUL), (0, 0.3)]:
        within = [is_right for score, is_right in every if low <= score < high]
        print(f"rated from {low}: {len(within)} replies, {100 * mean(within):.1f}% right")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
