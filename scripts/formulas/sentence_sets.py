"""Deals marked replies into those that fit the sentences' formulas and those that judge them.

No source is on both sides. scripts/formulas/fit runs this.
"""

import hashlib
import json
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Row = dict[str, Any]
FITTED_REPLIES = 700
FITTED_BIOGRAPHIES, JUDGED_BIOGRAPHIES = 40, 60
CHANGED_SOURCES = 35


def rank(row: Row) -> bytes:
    """The part of an id before the dash names the source."""
    return hashlib.sha256(row["id"].split("-")[0].encode()).digest()


def ranked(path: Path) -> list[Row]:
    return sorted((json.loads(line) for line in path.read_bytes().splitlines()), key=rank)


def other_number(sentence: str, _source: str, draw: random.Random) -> str:
    def other(found: re.Match[str]) -> str:
        return str(int(found[0]) + draw.randint(2, 30))

    return re.sub(r"(?<![\d.,])\d+(?![\d.,])", other, sentence, count=1)


def other_name(sentence: str, source: str, draw: random.Random) -> str:
    name = r"(?<=[a-z] )[A-Z][a-z]{3,}\b"
    others = [word for word in re.findall(name, source) if word not in sentence]
    return re.sub(name, draw.choice(others), sentence, count=1) if others else sentence


def negated(sentence: str, _source: str, _draw: random.Random) -> str:
    if " not " in sentence:
        return sentence.replace(" not ", " ", 1)
    return re.sub(r"\b(is|are|was|were|will|should)\b", r"\1 not", sentence, count=1)


def changed_sentences(row: Row) -> list[Row]:
    """People marked few plain changes of a number, a name or a "not", so some are made here."""
    source = row["context"] if isinstance(row["context"], str) else " ".join(row["context"])
    draw = random.Random(row["id"])
    sentences = re.findall(r"(?<=[a-z]\. )[A-Z][^.!?\"\n]{40,160}[a-z]{3}\.", source)
    changes: list[Callable[[str, str, random.Random], str]] = [other_number, other_name, negated]
    made = []
    for change in changes:
        wrong = [new for old in sentences if (new := change(old, source, draw)) != old]
        for answer in draw.sample(wrong, min(1, len(wrong))):
            name = f"{row['id']}-{change.__name__}"
            made.append(row | {"id": name, "answer": answer, "wrong": [[0, len(answer)]]})
    return made


def main(data: Path, out: Path) -> None:
    replies = ranked(data / "ragtruth-part.jsonl")
    biographies = ranked(data / "wikibio-part.jsonl")
    fitted = [row for row in replies if rank(row)[-1] % 3][:FITTED_REPLIES]
    judged = [row for row in replies if not rank(row)[-1] % 3]
    prose = [row for row in fitted if row["task"] != "data2txt"]
    sources = list({rank(row): row for row in prose}.values())[:CHANGED_SOURCES]
    sets = {
        "fit-prose": prose,
        "fit-changes": [made for row in sources for made in changed_sentences(row)],
        "fit-records": [row for row in fitted if row["task"] == "data2txt"],
        "fit-samples": biographies[:FITTED_BIOGRAPHIES],
        "judge-qa": [row for row in judged if row["task"] == "qa"],
        "judge-summaries": [row for row in judged if row["task"] == "summary"],
        "judge-records": [row for row in judged if row["task"] == "data2txt"],
        "judge-samples": biographies[-JUDGED_BIOGRAPHIES:],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in sets.items():
        lines = (json.dumps({key: row[key] for key in row if key != "task"}) for row in rows)
        (out / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
