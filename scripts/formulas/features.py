"""Writes the feature tables of calibrations/features from the logs of scripts/formulas/fit.

They hold numbers only, and none of the data's text.
"""

import csv
import json
import sys
import tomllib
from pathlib import Path
from typing import Any

CALIBRATIONS = Path(__file__).resolve().parents[2] / "calibrations"
Row = dict[str, Any]


def read(path: Path) -> list[Row]:
    """Gives the lines of a file, without a log's header."""
    return [row for row in map(json.loads, path.read_bytes().splitlines()) if "kind" not in row]


def is_answerable(row: Row) -> bool:
    return bool(row["references"] != ["unanswerable"])


def write(name: str, labels: list[Row], scores: list[Row]) -> None:
    """Keeps the scores that a formula fitted on this table takes."""
    rows = tomllib.loads((CALIBRATIONS / "built-in.toml").read_text(encoding="utf-8"))["rows"]
    users = [row for row in rows if f"{name}.csv" in row["fitted_on"]["data"]]
    taken = sorted({term["score"] for row in users for term in row["formula"]["terms"]})
    with (CALIBRATIONS / "features" / f"{name}.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*labels[0], *taken])
        for label, found in zip(labels, scores, strict=True):
            values = [*label.values(), *map(found.get, taken)]
            table.writerow("" if value is None else f"{value:.6g}" for value in values)


def write_answers(name: str, rows: list[Row]) -> None:
    """An answer with no verdict gets no probability, but its passage may still answer."""
    labels = [
        {
            "right": row["correct_meaning"] if row["verdict"] else None,
            "passage": bool(row.get("passage")),
            "answerable": is_answerable(row) if row.get("passage") else None,
        }
        for row in rows
    ]
    write(name, labels, [row["scores"] for row in rows])


def write_sentences(name: str, rows: list[Row]) -> None:
    labels, scores = [], []
    for group, row in enumerate(rows):
        for sentence in filter(lambda sentence: sentence.get("scores"), row.get("sentences", [])):
            start, end = sentence["start"], sentence["end"]
            is_wrong = any(first < end and last > start for first, last in row["wrong"])
            labels.append({"group": group, "right": not is_wrong, "passage": bool(row["passage"])})
            scores.append(sentence["scores"])
    write(name, labels, scores)


def whole_chats(log: Path) -> list[Row]:
    """The replies that were judged whole, and have a verdict."""
    return [row for row in read(log) if row["verdict"]]


def labelled_sentences(log: Path) -> list[Row]:
    """A sentence that the labels lack is left out, as are those that claim nothing."""
    verdicts = {
        (labels["question"], text): verdict == "right"
        for labels in read(CALIBRATIONS / "sentence-labels.jsonl")
        for verdict in ("right", "wrong")
        for text in labels[verdict]
    }
    return [
        sentence
        | {key: row[key] for key in ("id", "question", "subject")}
        | {"group": group, "correct_meaning": verdicts[row["question"], sentence["text"]]}
        for group, row in enumerate(read(log))
        for sentence in row["sentences"]
        if "readout" in sentence and (row["question"], sentence["text"]) in verdicts
    ]


def with_labels(logs: Path, side: str) -> list[Row]:
    """The supplied answers of one side, each with people's verdict."""
    given = {row["id"]: row["correct"] for row in read(logs / f"questions/{side}-supplied.jsonl")}
    rows = read(logs / f"supplied-{side}.jsonl")
    return [row | {"correct_meaning": given[row["id"]]} for row in rows]


def main(logs: Path) -> None:
    small = read(logs / "fit-360m-squad.jsonl") + read(logs / "fit-135m-squad.jsonl")
    for name, rows in [("squad", read(logs / "fit-squad.jsonl")), ("small-squad", small)]:
        write_answers(name, [row for row in rows if is_answerable(row)])
        write_answers(f"{name}-unanswerable", [row for row in rows if not is_answerable(row)])

    write_answers("triviaqa", read(logs / "fit-triviaqa.jsonl"))
    write_answers("small-triviaqa", read(logs / "fit-360m-triviaqa.jsonl"))

    write_answers("upstream", read(logs / "hot-closed.jsonl"))
    write_answers("supplied", with_labels(logs, "fit"))
    write_sentences("biographies", read(logs / "check-fit-samples.jsonl"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
