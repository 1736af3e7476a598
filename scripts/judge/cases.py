"""Writes the replies that the judge learns from, in a random order and in two halves of equal cost."""

import difflib
import itertools
import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import made_up
from made_up import Row
from sentence_sets import ragtruth

# How many replies of each public set are taken. The large model's time sets these.
TAKEN = {
    "ragtruth_qa": 110,
    "q2": 400,
    "wice": 240,
    "foolmetwice": 260,
    "scifact": 180,
    "contractnli": 130,
    "factcheck_gpt": 160,
    "expertqa": 100,
    "machine_factcg": 100,
    "scitab": 40,
}
EDITED_PAIRS = {"summedits": 190, "bump": 90}
RAGTRUTH_TASKS = {"summary": 40, "data2txt": 40}


def read(data: Path, name: str) -> list[Row]:
    lines = (data / "grounding/learn" / f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def balanced(rows: list[Row], count: int, draw: random.Random) -> list[Row]:
    """Half are right, as far as there are enough. Few sources are used, since each must be embedded."""
    groups = sorted({row["group"] for row in rows})
    kept = set(
        draw.sample(
            groups, min(len(groups), count // 3 if len(rows) > 5 * len(groups) else len(groups))
        )
    )
    sides = [
        [row for row in rows if row["correct"] == side and row["group"] in kept]
        for side in (True, False)
    ]
    return [row for side in sides for row in draw.sample(side, min(len(side), count // 2))]


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[a-z ][.!?]) +(?=[A-Z])", text.strip())


def edited_pairs(rows: list[Row], count: int, draw: random.Random) -> Iterator[Row]:
    """Cuts each wrong summary down to the one sentence that differs from a right one, and gives both."""
    right, pairs = defaultdict[str, list[str]](list), []
    for row in rows:
        right[row["group"]] += sentences(row["answer"]) if row["correct"] else []
    for row in rows:
        known = right[row["group"]]
        changed = [sentence for sentence in sentences(row["answer"]) if sentence not in known]
        if known and not row["correct"] and len(changed) == 1:
            pairs.append((row, changed[0]))
    for row, wrong in draw.sample(pairs, count):
        words = wrong.split(" ")
        matchers = [
            difflib.SequenceMatcher(None, one.split(" "), words) for one in right[row["group"]]
        ]
        nearest = sorted(matchers, key=lambda matcher: -matcher.ratio())
        edits = [
            (start, end) for tag, _, _, start, end in nearest[0].get_opcodes() if tag != "equal"
        ]
        spans = [[len(" ".join(words[:start])), len(" ".join(words[:end]))] for start, end in edits]
        yield row | {
            "answer": wrong,
            "wrong": [span for span in spans if span[0] < span[1]] or [[0, len(wrong)]],
        }
        twin = draw.choice(
            [matcher for matcher in nearest if matcher.ratio() >= 0.7 * nearest[0].ratio()]
        )
        yield row | {"answer": " ".join(twin.a), "correct": True, "wrong": []}  # type: ignore[attr-defined]


def main(data: Path, out: Path) -> None:
    draw = random.Random(0)
    rows = [*made_up.written(Path(__file__).with_name("made-up.txt")), *made_up.drawn(draw)]
    rows += made_up.patterned(random.Random(1))
    for name, count in TAKEN.items():
        rows += balanced(read(data, name), count, draw)
    for name, count in EDITED_PAIRS.items():
        rows += edited_pairs(read(data, name), count, draw)
    for task, count in RAGTRUTH_TASKS.items():
        named = {"set": f"ragtruth_{task}"}
        fitted = (row for row in ragtruth(data, is_judged=False) if row["task"] == task)
        rows += balanced(
            [
                row | named | {"group": row["id"].split("-")[0], "correct": not row["wrong"]}
                for row in fitted
            ],
            count,
            draw,
        )
    # A source's replies stay together, so that a run that is cut short has whole groups of every set.
    places = {
        key: draw.random() for key in dict.fromkeys((row["set"], row["group"]) for row in rows)
    }
    ordered = enumerate(sorted(rows, key=lambda row: places[row["set"], row["group"]]))
    halves: list[list[str]] = [[], []]
    costs = [0, 0]
    for _, group in itertools.groupby(ordered, lambda pair: (pair[1]["set"], pair[1]["group"])):
        half = costs[1] < costs[0]
        for number, row in group:
            context = row["context"] if isinstance(row["context"], list) else [row["context"]]
            defaults = {"question": row.get("question") or "", "history": row.get("history", [])}
            halves[half].append(
                json.dumps(row | defaults | {"id": str(number), "context": context}) + "\n"
            )
            costs[half] += (len(row["answer"]) // 130 + 1) * (
                min(sum(map(len, context)), 900) + 100
            )
    for number, lines in enumerate(halves):
        (out / f"replies-{number}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
