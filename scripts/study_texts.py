"""Writes the plain texts of the quantization study and of its benchmark, from public passages."""

import json
import random
import sys
from pathlib import Path


def write(path: Path, passages: list[str], words: int) -> None:
    random.Random(0).shuffle(passages)
    text = " ".join("\n\n".join(passages).split(" ")[:words])
    path.write_text(text + "\n", encoding="utf-8")


def main(data: Path, out: Path) -> None:
    squad, coqa = (
        json.loads((data / name).read_text(encoding="utf-8"))["data"]
        for name in ("squad-bench.json", "coqa-dev-part.json")
    )
    passages = [paragraph["context"] for article in squad for paragraph in article["paragraphs"]]
    out.mkdir(parents=True, exist_ok=True)
    write(out / "short.txt", passages.copy(), 1600)
    write(out / "long.txt", passages.copy(), 5000)
    write(out / "matrix.txt", [story["story"] for story in coqa], 3000)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
