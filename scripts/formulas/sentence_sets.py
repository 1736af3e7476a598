"""Deals marked replies into those that fit the sentences' formulas and those that judge them.

No source is on both sides. scripts/formulas/fit runs this.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]
FITTED_BIOGRAPHIES, JUDGED_BIOGRAPHIES = 40, 60


def rank(row: Row) -> bytes:
    """The part of an id before the dash names the source."""
    return hashlib.sha256(row["id"].split("-")[0].encode()).digest()


def ranked(path: Path) -> list[Row]:
    return sorted((json.loads(line) for line in path.read_bytes().splitlines()), key=rank)


def ragtruth(data: Path, is_judged: bool) -> list[Row]:
    replies = ranked(data / "ragtruth-part.jsonl")
    return [row for row in replies if (rank(row)[-1] % 3 == 0) == is_judged]


def main(data: Path, out: Path) -> None:
    biographies = ranked(data / "wikibio-part.jsonl")
    sets = {
        "fit-samples": biographies[:FITTED_BIOGRAPHIES],
        "judge-samples": biographies[-JUDGED_BIOGRAPHIES:],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in sets.items():
        lines = "".join(f"{json.dumps(row)}\n" for row in rows)
        (out / f"{name}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
