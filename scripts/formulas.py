"""Logistic formulas as the files in calibrations/ hold them, for fits that `calibrate` refuses."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

CALIBRATIONS = Path(__file__).resolve().parent.parent / "calibrations"
Row = dict[str, Any]
Scores = dict[str, float | None]
Example = tuple[Scores, bool]
LOG_PROBABILITIES = {"sequence_logprob", "meaning_logprob", "lowest_logprob", "first_logprob"}


def read(path: Path) -> list[Row]:
    """Gives the lines of a file, without a log's header."""
    return [row for row in map(json.loads, path.read_bytes().splitlines()) if "kind" not in row]


def value(scores: Scores, name: str) -> float:
    score = scores[name]
    assert score is not None
    return score - math.log(max(-math.expm1(score), 1e-6)) if name in LOG_PROBABILITIES else score


def fit(examples: Sequence[Example], names: Sequence[str]) -> Row:
    """It is the fit that `calibrate` makes, on the examples that have all these scores."""
    whole = [(own, right) for own, right in examples if all(own.get(n) is not None for n in names)]
    inputs = np.array([[value(scores, name) for name in names] for scores, _ in whole])
    means, spreads = inputs.mean(axis=0), inputs.std(axis=0)
    spreads[spreads < 1e-9] = 1.0
    model = LogisticRegression(max_iter=5000)
    model.fit((inputs - means) / spreads, [right for _, right in whole])
    columns = zip(names, model.coef_[0], means, spreads, inputs.T, strict=True)
    terms = [
        {"score": name}
        | ({"log_odds": True} if name in LOG_PROBABILITIES else {})
        | {"weight": weight, "mean": mean, "spread": spread, "low": min(own), "high": max(own)}
        for name, weight, mean, spread, own in columns
    ]
    return {"intercept": model.intercept_[0], "terms": terms, "examples": len(whole)}


def probability(formula: Row, scores: Scores) -> float:
    def part(term: Row) -> float:
        held = min(max(value(scores, term["score"]), term["low"]), term["high"])
        return float(term["weight"] * (held - term["mean"]) / term["spread"])

    return 1 / (1 + math.exp(-formula["intercept"] - sum(map(part, formula["terms"]))))


def as_toml(heading: str, formula: Row) -> str:
    def literal(item: object) -> str:
        return json.dumps(round(float(item), 5) if isinstance(item, float) else item)

    def line(term: Row) -> str:
        return f"  {{ {', '.join(f'{key} = {literal(item)}' for key, item in term.items())} }},\n"

    return (
        f"\n{heading}  # {formula['examples']} examples\n"
        f"intercept = {literal(formula['intercept'])}\n"
        f"terms = [\n{''.join(map(line, formula['terms']))}]\n"
    )
