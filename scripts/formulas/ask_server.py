"""Asks `cleanse serve` a set's questions as a chat client would, and keeps the assessments.

Arguments: SET OUT COUNT, and then flags for the server. The same command resumes.
"""

import json
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from features import CALIBRATIONS, read
from grades import cleanse
from served import CHAT, CLEANSE, Row, Server, asking, running

SETTINGS = tomllib.loads((CALIBRATIONS.parent / "models.toml").read_text(encoding="utf-8"))
TOGETHER = 8
GRADER = "deberta-v3-large-fever"


def ask(server: Server, number: int, row: Row) -> Row:
    if "answers" in row:
        # Unbidden, a model seldom stops after one sentence, so most are told to.
        system = "Answer in one sentence." if number % 5 else None
        body = asking(row["question"], max_tokens=60, seed=0)
    else:
        # Half are answered as by `ask`, and half as by `ask --long`.
        system = SETTINGS["prompts"]["full"]["system"] if number % 2 else None
        body = asking(row["question"], max_tokens=140, temperature=0)
    body["messages"][:0] = [{"role": "system", "content": system}] if system else []
    found: Row = server.post(CHAT, body)["cleanse"]
    known = {"id": row["question"], "system": system, "references": row.get("answers", [])}
    return found | known | {"subject": row.get("kind")}


def main(questions: Path, out: Path, count: int, flags: list[str]) -> None:
    left = list(enumerate(read(questions)))[len(read(out)) if out.exists() else 0 : count]
    serve = [CLEANSE, "--quiet", "serve", "--vectors", "--parallel", str(TOGETHER), *flags]
    with running(*serve) as server, ThreadPoolExecutor(TOGETHER) as pool:
        for row in pool.map(lambda numbered: ask(server, *numbered), left):
            with out.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")


def grade(out: Path, flags: list[str]) -> None:
    rows = read(out)
    left = [row for row in rows if row["references"] and "correct_meaning" not in row]
    kept = ("question", "references", "answer")
    lines = [{key: row[key] for key in kept} for row in left]
    threads = flags[flags.index("-t") :][:2] if "-t" in flags else []
    for row, found in zip(left, cleanse(["grade", "-", "--nli", GRADER, *threads], lines), strict=True):
        row["correct_meaning"] = found["correct"]
    draft = out.with_suffix(".draft")
    draft.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    draft.replace(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
    grade(Path(sys.argv[2]), sys.argv[4:])
