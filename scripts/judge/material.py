"""Trains the head that tells material to answer from, from talk about the speakers. scripts/judge/train runs this."""

import json
import random
import re
import sys
import tomllib
from pathlib import Path

import torch
from head import of_whole_texts
from kinds import Example, encode

SETS = ("ragtruth_qa", "contractnli", "scifact", "summedits", "wice", "bump", "scitab")


def written(draw: random.Random) -> list[Example]:
    examples = []
    for language in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).values():
        lists = {key: re.split(r"[|\n]", text.strip()) for key, text in language.items()}
        for kind in ("talk", "material"):
            for pattern in lists[kind] * 6:
                parts = re.split(r"\{(\w+)\}", pattern)
                parts[1::2] = [draw.choice(lists[slot]) for slot in parts[1::2]]
                text = "".join(parts).replace("{{", "{").replace("}}", "}")
                examples.append(Example(text[0].upper() + text[1:], kind))
    return examples


def found(data: Path, draw: random.Random) -> list[Example]:
    """Sentences of real documents."""
    texts = []
    for name in SETS:
        rows = map(json.loads, (data / f"grounding/learn/{name}.jsonl").read_bytes().splitlines())
        contexts = [row["context"] for row in rows]
        documents = {"\n".join(one) if isinstance(one, list) else one for one in contexts}
        sentences = {part for text in documents for part in re.split(r"(?<=[.!?]) |\n", text)}
        plain = sorted(text for text in sentences if 20 < len(text) < 200)
        told = [text for text in plain if not re.search(r"\?|\b(I|[Mm]y|me)\b", text)]
        texts += draw.sample(told, min(len(told), 400 if name == "ragtruth_qa" else 110))
    return [Example(text, "material") for text in texts]


def main(data: Path) -> None:
    torch.manual_seed(0)
    draw = random.Random(0)
    examples = written(draw) + found(data, draw)
    encoded = encode(examples)

    targets: list[list[int | None]] = [[int(one.kind == "material")] for one in examples]
    texts = [encoded[one] for one in examples]
    of_whole_texts(texts, targets, "mean", count=3, width=24).save("material")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
