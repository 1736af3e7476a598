"""Asks `cleanse serve` a set's questions as a chat client would, and keeps the assessments.

Arguments: SET OUT COUNT, and then flags for the server. The same command resumes.
"""

import json
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from features import CALIBRATIONS, read
from grades import cleanse
from served import CHAT, CLEANSE, Row, Server, asking, running

SETTINGS = tomllib.loads((CALIBRATIONS.parent / "models.toml").read_text(encoding="utf-8"))
TOGETHER = 8
GRADER = "deberta-v3-large-fever"


def opening(number: int, row: Row) -> list[Row]:
    if row.get("form") == "full":
        prompt = SETTINGS["prompts"]["full"]
        turns = [
            {"role": role, "content": example[key]}
            for example in prompt["examples"]
            for role, key in [("user", "question"), ("assistant", "answer")]
        ]
        return [{"role": "system", "content": prompt["system"]}, *turns]
    # Unbidden, a model seldom stops after one sentence, so it is mostly told to.
    is_told = "answers" in row and number % 5
    return [{"role": "system", "content": "Answer in one sentence."}] if is_told else []


def ask(server: Server, number: int, row: Row) -> Row:
    decoding = (
        {"max_tokens": 140, "temperature": 0} if "form" in row else {"max_tokens": 60, "seed": 0}
    )
    body = asking(row["question"], **decoding)
    body["messages"][:0] = opening(number, row)
    found: Row = server.post(CHAT, body)["cleanse"]
    return found | row | {"id": row["question"], "references": row.get("answers", [])}


def main(questions: Path, out: Path, count: int, flags: list[str]) -> None:
    out.touch()
    done = {(row["id"], row.get("form")) for row in read(out)}
    wanted = enumerate(read(questions)[:count])
    left = [(at, row) for at, row in wanted if (row["question"], row.get("form")) not in done]
    serve = [CLEANSE, "--quiet", "serve", "--vectors", "--parallel", str(TOGETHER), *flags]
    with running(*serve) as server, ThreadPoolExecutor(TOGETHER) as pool:
        for asked in as_completed(pool.submit(ask, server, *numbered) for numbered in left):
            with out.open("a", encoding="utf-8") as file:
                file.write(json.dumps(asked.result()) + "\n")


def grade(out: Path, flags: list[str]) -> None:
    rows = read(out)
    left = [row for row in rows if row["references"] and "correct_meaning" not in row]
    kept = ("question", "references", "answer")
    lines = [{key: row[key] for key in kept} for row in left]
    threads = flags[flags.index("-t") :][:2] if "-t" in flags else []
    for row, found in zip(
        left, cleanse(["grade", "-", "--nli", GRADER, *threads], lines), strict=True
    ):
        row["correct_meaning"] = found["correct"]
    draft = out.with_suffix(".draft")
    draft.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    draft.replace(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
    grade(Path(sys.argv[2]), sys.argv[4:])
