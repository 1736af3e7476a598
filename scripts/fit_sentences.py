"""Fits the formulas for sentences, from the logs of scripts/fit-sentences."""

import math
import sys
from pathlib import Path

from formulas import CALIBRATIONS, Example, Row, as_toml, fit, probability, read

PREFACE = """\
# Written by scripts/fit-sentences. A formula is read as that of a calibration is.
# A reply's probability is that of its least likely sentence, times the product of the others'
# to the power of `independence`.

nli = "deberta-v3-base-fever"
"""
# Beside `close_conflict`, `conflict` would get a weight that rewards a contradiction.
OF_SOURCES = [
    *["support", "close_conflict", "closeness", "new_words", "new_word_count"],
    *["new_pairs", "new_number", "new_name", "changed_number", "changed_name"],
    *["length", "nearby", "place"],
]
OF_RECORDS = [*OF_SOURCES, "reversed_field", "null_field"]
OF_SAMPLES = ["sentence_cleanse", "backing", "lone_particulars", "nearby"]


def claims(row: Row) -> list[Row]:
    return [sentence for sentence in row.get("sentences") or [] if sentence.get("scores")]


def marked(rows: list[Row]) -> list[Example]:
    def is_right(sentence: Row, wrong: list[list[int]]) -> bool:
        return not any(start < sentence["end"] and end > sentence["start"] for start, end in wrong)

    return [(own["scores"], is_right(own, row["wrong"])) for row in rows for own in claims(row)]


def independence(fitted: list[tuple[Row, list[Row]]]) -> float:
    """Gives the power under which the marks of whole replies are likeliest."""
    replies = [
        (sorted(probability(formula, own["scores"]) for own in claims(row)), not row["wrong"])
        for formula, rows in fitted
        for row in rows
        if claims(row)
    ]

    def likelihood(power: float) -> float:
        chances = ((own[0] * math.prod(own[1:]) ** power, right) for own, right in replies)
        return sum(math.log(chance if right else 1 - chance) for chance, right in chances)

    return max((step / 20 for step in range(21)), key=likelihood)


def main(logs: Path) -> None:
    prose, changes, records, samples = (
        read(logs / f"fit-{name}.jsonl") for name in ("prose", "changes", "records", "samples")
    )
    formulas = {
        "prose": fit(marked(prose + changes), OF_SOURCES),
        "records": fit(marked(records + changes), OF_RECORDS),
        "samples": fit(marked(samples), OF_SAMPLES),
    }
    power = independence([(formulas["prose"], prose), (formulas["records"], records)])
    for formula in formulas.values():
        formula["terms"] = [term | {"added": True} for term in formula["terms"]]
    tables = "".join(as_toml(f"[{name}]", formula) for name, formula in formulas.items())
    (CALIBRATIONS / "sentences.toml").write_text(f"{PREFACE}independence = {power}\n{tables}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
