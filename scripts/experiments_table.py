"""Prints the table of scripts/experiments, in Markdown, from the logs of `cleanse sweep`."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Row = dict[str, Any]

FOLDS = 10
RESAMPLES = 1000
OF_PASSAGES = ("quoted", "relevance")
SHIPPED = ("sequence_logprob", "cosine", "lexical", *OF_PASSAGES)
ALL_PAIRS = ("degree", "eigenvalue_sum", "eccentricity")
USUAL = (*SHIPPED, "cleanse", "answer_cleanse", "ln_entropy", "token_entropy", "answer_length")


@dataclass(frozen=True)
class Setting:
    temp: float = 0.5
    top_k: int = 5
    samples: int = 10
    layer: int = 12
    centred: bool = False
    scores: tuple[str, ...] = SHIPPED

    def variant(self, row: Row) -> Row:
        keys = ("temp", "top_k", "samples", "layer", "centred")
        variants: list[Row] = row["variants"]
        return next(v for v in variants if all(v[k] == getattr(self, k) for k in keys))


DEFAULT = Setting()
CHANGES = {
    "5 samples": Setting(samples=5),
    "20 samples": Setting(samples=20),
    "5 at temperature 1": Setting(samples=5, temp=1.0),
    "5 at temperature 1, top-k 50": Setting(samples=5, temp=1.0, top_k=50),
    "layer 6": Setting(layer=6),
    "layer 18": Setting(layer=18),
    "layer 24": Setting(layer=24),
    "centred vectors": Setting(centred=True),
    "Cleanse alone": Setting(scores=("cleanse",)),
    "log-probability alone": Setting(scores=("sequence_logprob",)),
    "without the passage scores": Setting(scores=SHIPPED[: -len(OF_PASSAGES)]),
    "with `calibrate`'s usual scores": Setting(scores=USUAL),
    "with P(True)": Setting(scores=(*SHIPPED, "p_true")),
    "with the scores of all pairs": Setting(scores=SHIPPED + ALL_PAIRS),
}


class QuestionSet:
    def __init__(self, path: Path) -> None:
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        self.name = path.stem.removeprefix("sweep-")
        self.rows = [
            row for row in rows if all(v["scores"]["cleanse"] is not None for v in row["variants"])
        ]
        self.right = np.array([row["correct"] for row in self.rows])
        names, self.passages = np.unique([row["passage"] for row in self.rows], return_inverse=True)
        # Each resample counts every question as often as its passage was drawn.
        chances = np.full(len(names), 1 / len(names))
        drawn = np.random.default_rng(0).multinomial(len(names), chances, RESAMPLES)
        self.weights = np.vstack([np.ones(len(names)), drawn])[:, self.passages]

    def confidences(self, setting: Setting) -> Any:
        """One score as it is; several as a cross-validated probability."""
        scores = [setting.variant(row)["scores"] for row in self.rows]
        names = [name for name in setting.scores if scores[0][name] is not None]
        columns = {name: np.array([found[name] for found in scores]) for name in names}
        if len(names) == 1:
            return columns[names[0]]
        logprob = columns["sequence_logprob"]
        columns["sequence_logprob"] = logprob - np.log(np.maximum(-np.expm1(logprob), 1e-6))
        return cross_val_predict(
            make_pipeline(StandardScaler(), LogisticRegression()),
            np.column_stack(list(columns.values())),
            self.right,
            groups=self.passages,
            cv=GroupKFold(FOLDS),
            method="predict_proba",
        )[:, 1]

    def aurocs(self, setting: Setting) -> Any:
        """In percent: on the questions themselves, and then on each resample."""
        confidence = self.confidences(setting)
        wins = (np.sign(confidence[self.right, None] - confidence[None, ~self.right]) + 1) / 2
        right, wrong = self.weights[:, self.right], self.weights[:, ~self.right]
        return 100 * ((right @ wins) * wrong).sum(1) / (right.sum(1) * wrong.sum(1))

    def mean(self, setting: Setting, cost: str) -> float:
        return float(np.mean([setting.variant(row)[cost] for row in self.rows]))


def change(differences: Any) -> str:
    low, high = np.percentile(differences[1:], [2.5, 97.5])
    return f"{differences[0]:+.1f} [{low:+.1f}, {high:+.1f}]".replace("-", "−")


def cells(setting: Setting, sets: list[QuestionSet]) -> list[str]:
    found = []
    for questions in sets:
        auroc = questions.aurocs(setting)
        found.append(f"{questions.aurocs(replace(setting, scores=('cleanse',)))[0]:.1f}")
        is_default = setting == DEFAULT
        found.append(f"{auroc[0]:.1f}" if is_default else change(auroc - questions.aurocs(DEFAULT)))
    costs = (np.mean([one.mean(setting, cost) for one in sets]) for cost in ("rows", "pairs"))
    return [*found, *(f"{cost:.0f}" for cost in costs)]


def main() -> None:
    sets = [QuestionSet(Path(path)) for path in sys.argv[1:]]
    titles = (f"{one.name} ({len(one.rows)}): Cleanse | combined" for one in sets)
    print(f"| AUROC (%) | {' | '.join(titles)} | tokens | pairs |")
    print("| --- |" + " --: |" * (2 * len(sets) + 2))
    for name, setting in {"the defaults": DEFAULT, **CHANGES}.items():
        print(f"| {name} | {' | '.join(cells(setting, sets))} |")


if __name__ == "__main__":
    main()
