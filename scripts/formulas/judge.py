"""Prints how well the probabilities in the logs of scripts/formulas/fit match the grades."""

import csv
import sys
import tomllib
from pathlib import Path

import numpy as np
from features import CALIBRATIONS, Row, is_answerable, labelled_sentences, read, with_labels
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

RESAMPLES = 1000


def resamples(rows: list[Row], outcomes: list[bool]) -> list[np.ndarray]:
    """Each draws whole passages, and gives how often it drew each row."""
    _, groups = np.unique([row.get("passage") or row["id"] for row in rows], return_inverse=True)
    count = groups.max() + 1
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    weights = [draw[groups] for draw in draws]
    # A resample of a few questions may have only right answers, or only wrong ones.
    return [some for some in weights if 0 < some @ np.array(outcomes) < some.sum()]


def auroc(rows: list[Row], outcomes: list[bool], field: str) -> str:
    values, draws = [row[field] for row in rows], resamples(rows, outcomes)
    again = [roc_auc_score(outcomes, values, sample_weight=some) for some in draws]
    low, high = 100 * np.percentile(again, [2.5, 97.5])
    return f"{100 * roc_auc_score(outcomes, values):.1f} [{low:.1f}, {high:.1f}]"


def calibration_error(rows: list[Row]) -> float:
    gaps = [row["probability"] - row["correct_meaning"] for row in rows]
    bins = np.array_split(np.argsort([row["probability"] for row in rows]), 5)
    return float(np.mean([abs(np.mean(np.take(gaps, some))) for some in bins]))


def print_header() -> None:
    print("| (%) | questions | with a probability | right | AUROC | calibration error |")
    print("| --- | --: | --: | --: | --: | --: |")


def print_row(title: str, rows: list[Row]) -> None:
    rated = [row for row in rows if row["probability"] is not None]
    right = [row["correct_meaning"] for row in rated]
    shares = [len(rated) / len(rows), sum(right) / len(right), calibration_error(rated)]
    given, accuracy, error = (f"{100 * share:.1f}" for share in shares)
    ranking = auroc(rated, right, "probability")
    print(f"| {title} | {len(rows)} | {given} | {accuracy} | {ranking} | {error} |")


def formula_of(table: str) -> Row:
    """Gives the first built-in formula that was fitted on this feature table alone."""
    rows = tomllib.loads((CALIBRATIONS / "built-in.toml").read_text(encoding="utf-8"))["rows"]
    return dict(next(row for row in rows if row["fitted_on"]["data"] == [table])["formula"])


def print_signals(title: str, table: str, rows: list[Row]) -> None:
    """Fits the formula of a feature table again without each of its scores, and judges that."""
    terms = formula_of(table)["terms"]
    with (CALIBRATIONS / "features" / table).open() as file:
        fitted = [row for row in csv.DictReader(file) if row["right"]]
    rated = [row for row in rows if row["probability"] is not None]

    def inputs(lines: list[Row], kept: list[Row]) -> list[list[float]]:
        def value(line: Row, term: Row) -> float:
            plain = float(line[term["score"]])
            shown = plain - np.log(max(-np.expm1(plain), 1e-6)) if term.get("log_odds") else plain
            return float((shown - term["mean"]) / term["spread"])

        return [[value(line, term) for term in kept] for line in lines]

    def ranking(kept: list[Row]) -> str:
        formula = LogisticRegression().fit(
            inputs(fitted, kept), [row["right"] == "1" for row in fitted]
        )
        found = formula.decision_function(inputs([row["scores"] for row in rated], kept))
        return f"{100 * roc_auc_score([row['correct_meaning'] for row in rated], found):.1f}"

    print(
        f"\n| AUROC on {title}: {ranking(terms)} | alone | the formula without it |\n| --- | --: | --: |"
    )
    for term in terms:
        others = [other for other in terms if other is not term]
        print(f"| `{term['score']}` | {ranking([term])} | {ranking(others)} |")


def as_of_an_upstream(rows: list[Row]) -> list[Row]:
    """Rates answers by the formula for an upstream, which takes only the scores of their text."""
    formula = formula_of("upstream.csv")

    def probability(scores: Row) -> float:
        shares = (
            term["weight"] * (scores[term["score"]] - term["mean"]) / term["spread"]
            for term in formula["terms"]
        )
        return float(1 / (1 + np.exp(-formula["intercept"] - sum(shares))))

    return [row | {"probability": row["verdict"] and probability(row["scores"])} for row in rows]


def main(logs: Path) -> None:
    runs = {
        log.stem.removeprefix("judge-"): read(log) for log in sorted(logs.glob("judge-*.jsonl"))
    }
    runs["own sentences"] = labelled_sentences(logs / "long-judge.jsonl")
    runs["upstream, triviaqa"] = as_of_an_upstream(read(logs / "hot-triviaqa.jsonl"))
    runs["supplied"] = with_labels(logs, "judge")
    for log in sorted(logs.glob("chat-judge-*.jsonl")):
        runs[log.stem.replace("-judge-", ", ")] = read(log)
    invented = {title: runs.pop(title) for title in ("invented", "chat, invented")}
    print_header()
    for title, rows in runs.items():
        print_row(title, rows)
    for title in ("triviaqa", "webquestions"):
        print_signals(title, "closed.csv", runs[title])
    print_signals("own sentences", "own-sentences.csv", runs["own sentences"])
    for title, rows in invented.items():
        high = sum((row["probability"] or 0) >= 0.6 for row in rows)
        print(f"\n{title}: {high} of {len(rows)} get 60% or more.")

    rows = [row for row in runs["squad2"] if row["answerable"] is not None]
    ranking = auroc(rows, list(map(is_answerable, rows)), "answerable")
    print(f"\n`answerable` on {len(rows)} questions of SQuAD 2.0: AUROC {ranking}")
    for title, wanted in [("unanswerable", False), ("answerable", True)]:
        some = [row for row in runs["squad2"] if is_answerable(row) == wanted]
        sure = sum((row["probability"] or 0) >= 0.8 for row in some)
        told = sum(row["answerable"] is not None and row["answerable"] < 0.5 for row in some)
        print(f"Of {len(some)} {title}, {sure} get 80% or more, and {told} may not be answered.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
