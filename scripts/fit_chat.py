"""Fits the formula for a chat's reply of one sentence, or with --judge tells how the server does.

Arguments: the folder of scripts/fit-chat, and optionally --judge.
"""

import sys
from pathlib import Path

from formulas import CALIBRATIONS, as_toml, fit, read
from judge_probability import print_header, print_row

PREFACE = "\n# Written by scripts/fit-chat. It is read as a part of general.toml.\n"


def main(logs: Path, judges: bool) -> None:
    if not judges:
        whole = [row for row in read(logs / "fit-triviaqa.jsonl") if row["verdict"]]
        examples = [(row["scores"], row["correct_meaning"]) for row in whole]
        formula = fit(examples, ["agreement", "lowest_logprob"])
        (CALIBRATIONS / "chat.toml").write_text(PREFACE + as_toml("[[chat]]", formula))
        return
    runs = {name: read(logs / f"judge-{name}.jsonl") for name in ("triviaqa", "squad")}
    both = runs["triviaqa"] + runs["squad"]
    runs["one sentence"] = [row for row in both if row["verdict"]]
    runs["several"] = [row for row in both if not row["verdict"]]
    print_header()
    for title, rows in runs.items():
        print_row(title, rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--judge" in sys.argv)
