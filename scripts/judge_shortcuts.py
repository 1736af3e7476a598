"""Sets each log of scripts/judge-shortcuts against the one without shortcuts."""

import sys
from pathlib import Path

import numpy as np
from formulas import Row, read
from judge_probability import calibration_error, resamples
from sklearn.metrics import roc_auc_score


def print_row(title: str, pairs: list[tuple[Row, Row]]) -> None:
    without, own = ([pair[side] for pair in pairs] for side in (0, 1))

    def auroc(rows: list[Row], weights: np.ndarray | None = None) -> float:
        right, rated = ([row[key] for row in rows] for key in ("correct_meaning", "probability"))
        return 100 * float(roc_auc_score(right, rated, sample_weight=weights))

    draws = resamples(own, [row["correct_meaning"] for row in own])
    low, high = np.percentile([auroc(own, w) - auroc(without, w) for w in draws], [2.5, 97.5])
    cells = [
        f"{auroc(without):.1f}",
        f"{auroc(own) - auroc(without):+.1f} [{low:+.1f}, {high:+.1f}]",
        " / ".join(f"{100 * calibration_error(rows):.1f}" for rows in (without, own)),
        sum(a["verdict"] != b["verdict"] for a, b in pairs),
        f"{np.mean([len(row['samples']) for row in own]):.1f}",
    ]
    print(f"| {title} | {len(pairs)} | {' | '.join(map(str, cells))} |")


def main(logs: Path) -> None:
    print("| | questions | AUROC without | change | calibration error | other verdicts | samples |")
    print("| --- |" + " --: |" * 6)
    for name in ("triviaqa-default", "triviaqa-settled", "squad-default"):
        without = read(logs / f"{name.split('-')[0]}-without.jsonl")
        pairs = zip(without, read(logs / f"{name}.jsonl"), strict=True)
        rated = [pair for pair in pairs if all(row["probability"] is not None for row in pair)]
        print_row(name, rated)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
