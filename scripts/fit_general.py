"""Fits the formulas that all models share, from the logs of scripts/ship-calibrations."""

import sys
from pathlib import Path

from formulas import CALIBRATIONS, Example, Row, as_toml, fit, read

PREFACE = """\
# Written by scripts/ship-calibrations. Of each list, the first formula applies that has all its
# scores. A formula is read as that of a calibration is.
"""
# The scores of vectors are left out, since their scale differs from model to model.
OF_TOKENS = ["lowest_logprob", "meaning_logprob"]
OF_TEXTS = ["agreement", "lexical", "echo"]
OF_PASSAGE = ["quoted", "relevance"]
OF_ENTAILMENT = ["entailed", "contradicted", "missing_words"]
OF_READER = ["reader_odds", "reader_agreement"]
# Each is for where the one before lacks a score: with no reader, for yes or no, with no passage.
PASSAGE_LADDER = [OF_ENTAILMENT + OF_READER, OF_PASSAGE + OF_ENTAILMENT, OF_PASSAGE]
ANSWERABLE = ["contradicted", "missing_words", "missing_names", "missing_numbers"]


def is_answerable(row: Row) -> bool:
    return bool(row["references"] != ["unanswerable"])


def graded(rows: list[Row]) -> list[Example]:
    return [(row["scores"], row["correct_meaning"]) for row in rows if row["status"] == "ok"]


def ladder(with_passage: list[Row], own: list[str]) -> list[Row]:
    """Words alone cannot tell an unanswerable question, so their formula is not fitted on any."""
    answerable = list(filter(is_answerable, with_passage))
    return [
        fit(graded(answerable if names == OF_PASSAGE else with_passage), own + names)
        for names in PASSAGE_LADDER
    ]


def main(logs: Path, sets: Path) -> None:
    rows = [row for log in sorted(logs.glob("fit-*.jsonl")) for row in read(log)]
    with_passage = [row for row in rows if row["passage"]]
    without = graded([row for row in rows if not row["passage"]])
    labels = {row["id"]: row["correct"] for row in read(sets / "fit-supplied.jsonl")}
    supplied = [(row["scores"], labels[row["id"]]) for row in read(logs / "supplied-fit.jsonl")]
    answerable = [(row["scores"], is_answerable(row)) for row in with_passage]
    lists = {
        "own": [*ladder(with_passage, OF_TOKENS + OF_TEXTS), fit(without, OF_TOKENS + OF_TEXTS)],
        # The local model's probabilities say little of texts that another has written.
        "supplied_answer": [
            *ladder(with_passage, ["agreement"]),
            fit(supplied, ["agreement"]),
        ],
        "supplied_samples": [*ladder(with_passage, OF_TEXTS), fit(without, OF_TEXTS)],
        "answerable": [fit(answerable, [*ANSWERABLE, "reader_odds"]), fit(answerable, ANSWERABLE)],
    }
    tables = (as_toml(f"[[{name}]]", formula) for name in lists for formula in lists[name])
    (CALIBRATIONS / "general.toml").write_text(PREFACE + "".join(tables))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
