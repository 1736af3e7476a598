"""Deals public questions into those that fit the probability and those that judge it.

No passage and no question is on both sides. scripts/formulas/fit runs this.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]
# `eval` asks only questions that have a reference, and no answer matches this one.
UNANSWERABLE = ["unanswerable"]


def lines(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    random.Random(0).shuffle(rows)
    return rows


def passages(path: Path) -> list[list[Row]]:
    """Gives the questions of each passage of a SQuAD file, the passages in a seeded order."""
    found = [
        [
            {
                "id": asked["id"],
                "question": asked["question"],
                "context": paragraph["context"],
                "answers": [answer["text"] for answer in asked["answers"]] or UNANSWERABLE,
            }
            for asked in paragraph["qas"]
        ]
        for article in json.loads(path.read_text(encoding="utf-8"))["data"]
        for paragraph in article["paragraphs"]
    ]
    random.Random(0).shuffle(found)
    return found


def apart(groups: list[list[Row]], others: list[list[Row]]) -> list[list[Row]]:
    taken = {group[0]["context"] for group in others if group}
    return [group for group in groups if group and group[0]["context"] not in taken]


def flat(groups: list[list[Row]], each: int) -> list[Row]:
    return [row for group in groups for row in group[:each]]


def unanswerable(group: list[Row]) -> list[Row]:
    return [row for row in group if row["answers"] == UNANSWERABLE]


def halves(group: list[Row]) -> list[Row]:
    return [row for row in group if row["answers"] != UNANSWERABLE][:3] + unanswerable(group)[:3]


def supplied(data: Path) -> list[Row]:
    """Gives one other system's answer to each question, right and wrong ones in turn."""
    seen: set[str] = set()
    by_verdict: dict[bool, list[Row]] = {True: [], False: []}
    for row in lines(data / "evouna-part.jsonl"):
        if row["question"] not in seen and 0 < len(row["answer"].split()) <= 25:
            seen.add(row["question"])
            by_verdict[row["correct"]].append(row)
    kept = ("id", "question", "answer", "correct")
    pairs = zip(by_verdict[True], by_verdict[False], strict=False)
    return [{key: row[key] for key in kept} for pair in pairs for row in pair]


def main(data: Path, out: Path) -> None:
    judge_v2 = passages(data / "squad-v2.0-dev-part.json")
    fit_v2 = apart(passages(data / "squad-v2.0-dev-more.json"), judge_v2)[:50]
    squad = apart(passages(data / "squad-v1.1-dev-half.json"), judge_v2 + fit_v2)
    trivia = lines(data / "triviaqa-part.jsonl")
    small = [unanswerable(group)[:1] + group[:3] for group in fit_v2[:40]]
    others = supplied(data)
    sets = {
        "fit-squad": flat([halves(group)[:5] for group in fit_v2], 5) + flat(squad[:50], 5)[:200],
        "fit-triviaqa": trivia[:300],
        "small-squad": list({row["id"]: row for row in flat(small, 4)}.values()),
        "small-triviaqa": trivia[300:500],
        "fit-supplied": others[:60],
        "judge-squad": flat(squad[50:], 5)[:500],
        "judge-squad2": flat([halves(group) for group in judge_v2], 6)[:200],
        "judge-triviaqa": trivia[-500:],
        "judge-webquestions": lines(data / "webquestions-part.jsonl")[:250],
        "judge-supplied": others[80:120],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in sets.items():
        text = "".join(json.dumps(row) + "\n" for row in rows)
        (out / f"{name}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
