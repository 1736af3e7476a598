"""Trains the head that tells material to answer from, from talk about the speakers. scripts/judge/train runs this."""

import json
import random
import re
import sys
import tomllib
from pathlib import Path

import torch
from head import Batch, Heads
from kinds import Example, encode
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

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

    def batch_of(some: list[Example]) -> Batch:
        return Batch.of([encoded[one][0] for one in some], [encoded[one][1] for one in some])

    head = Heads(batch_of(examples), count=3, width=24, outputs=1, dropout=0.3)
    optimiser = torch.optim.AdamW(head.parameters(), lr=1e-3, weight_decay=0.1)
    for _ in range(6):
        for indices in torch.randperm(len(examples)).split(64):
            some = [examples[index] for index in indices]
            batch = batch_of(some)
            logits = batch.pooled(head(batch), "mean")
            targets = torch.tensor([[[float(one.kind == "material")]] for one in some])
            optimiser.zero_grad()
            log_loss(logits, targets.expand_as(logits)).backward()
            optimiser.step()
    head.eval().save("material")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
