"""Asks `cleanse serve` a set's questions as a chat client would, and grades the replies.

Arguments: SET OUT COUNT, and then flags for the server. The same command resumes.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from served import CHAT, CLEANSE, Row, Server, asking, running

PASTED = (
    "Answer the question based only on the following context:\n{context}\n\nQuestion: {question}"
)


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def ask(server: Server, number: int, row: Row) -> Row:
    """Unbidden, a model seldom stops after one sentence, so three in four are told to."""
    text = PASTED.format(**row) if "context" in row else row["question"]
    body = asking(text, max_tokens=80, seed=0)
    if number % 4:
        body["messages"].insert(0, {"role": "system", "content": "Answer in one sentence."})
    found: Row = server.post(CHAT, body)["cleanse"]
    known = {"question": row["question"], "passage": row.get("context")}
    return found | known | {"id": row.get("id", row["question"]), "references": row["answers"]}


def main(questions: Path, out: Path, count: int, flags: list[str]) -> None:
    replies = out.with_suffix(".replies")
    left = list(enumerate(read(questions)))[len(read(replies)) : count]
    with running(CLEANSE, "--quiet", "serve", *flags) as server, ThreadPoolExecutor(2) as pool:
        for row in pool.map(lambda numbered: ask(server, *numbered), left):
            with replies.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")
    graded = read(out)
    rows = read(replies)[len(graded) :]
    kept = ("question", "references", "answer")
    lines = "".join(json.dumps({key: row[key] for key in kept}) + "\n" for row in rows)
    threads = flags[flags.index("-t") :][:2] if "-t" in flags else []
    grades = subprocess.check_output([CLEANSE, "grade", "-", *threads], input=lines.encode())
    for row, grade in zip(rows, map(json.loads, grades.splitlines()), strict=True):
        graded.append(row | {"correct_meaning": grade["correct"]})
    out.write_text("".join(json.dumps(row) + "\n" for row in graded), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
