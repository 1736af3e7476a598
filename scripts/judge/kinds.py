"""Trains the head that tells a claim from courtesy, a label and a refusal. scripts/judge/train runs this."""

import json
import random
import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import torch
from head import Batch, Heads
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from transformers import AutoModel, AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
# These are the head's outputs, and a fourth marks the words of a refusal's topic.
KINDS = ("claims", "declines", "assents")


@dataclass(frozen=True)
class Example:
    text: str
    kind: str
    topic: str = ""


def written(draw: random.Random) -> list[Example]:
    examples = []
    for language in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).values():
        lists = {key: [part.strip() for part in text.split("|")] for key, text in language.items()}
        for kind in ("nothing", "assents", "declines", "claims", "wrapped"):
            for pattern in lists[kind]:
                for _ in range(9 if kind == "wrapped" else 5):
                    parts = {slot: draw.choice(texts) for slot, texts in lists.items()}
                    text = pattern.format(**parts)
                    topic = parts["topic"] if kind == "declines" and "{topic}" in pattern else ""
                    label = "claims" if kind == "wrapped" else kind
                    examples.append(Example(text[0].upper() + text[1:], label, topic))
        polite = [text for text in lists["nothing"] if "{" not in text and text[-1] in ".!"]
        for _ in range(len(polite)):
            first, second = draw.sample(polite, 2)
            joined = f"{first[:-1]}, {second[0].lower()}{second[1:]}"
            examples.append(Example(joined, "nothing"))
    return examples


def found(data: Path, draw: random.Random) -> list[Example]:
    """Real claims, whole and as fragments, on many subjects and in three languages."""
    texts = []
    for name in ("expertqa", "foolmetwice", "scifact", "summedits", "contractnli", "ragtruth_qa"):
        rows = map(json.loads, (data / f"grounding/learn/{name}.jsonl").read_bytes().splitlines())
        sentences = {part for row in rows for part in re.split(r"(?<=[.!?]) |\n", row["answer"])}
        about_the_reply = re.compile(r"(?i)passage|answer|question|help|inform|know|:$|\bI\b|\?")
        plain = sorted(text for text in sentences if not about_the_reply.search(text))
        plain = [text.lstrip("*-•0123456789. ") for text in plain if 12 < len(text) < 160]
        texts += draw.sample(plain, min(len(plain), 600 if name == "ragtruth_qa" else 130))
    for name in ("xquad-de-part", "xquad-zh-part", "squad-bench"):
        articles = json.loads((data / f"{name}.json").read_bytes())["data"]
        paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
        answers = [asked["answers"][0]["text"] for one in paragraphs for asked in one["qas"]]
        sentences = {
            part for one in paragraphs for part in re.split(r"(?<=[.。]) ?", one["context"])
        }
        texts += answers[:100] + sorted(text for text in sentences if 15 < len(text) < 140)[:80]
    return [Example(text, "claims") for text in texts if text]


def encode(examples: list[Example]) -> dict[Example, tuple[Tensor, Tensor, Tensor]]:
    """Gives each its tokens' vectors, the mean of them all, and which tokens are its topic."""
    settings = tomllib.loads((ROOT / "models.toml").read_text("utf-8"))
    entry = settings["embedders"]["minilm-multilingual"]
    tokenizer = AutoTokenizer.from_pretrained(entry["repo"], revision=entry["revision"])
    model = AutoModel.from_pretrained(entry["repo"], revision=entry["revision"])
    distinct, encoded = sorted(dict.fromkeys(examples), key=lambda one: len(one.text)), {}
    for at in range(0, len(distinct), 64):
        some = distinct[at : at + 64]
        texts = [example.text for example in some]
        inputs = tokenizer(texts, padding=True, return_offsets_mapping=True, return_tensors="pt")
        offsets = inputs.pop("offset_mapping")
        with torch.no_grad():
            states = model(**inputs).last_hidden_state
        for example, vectors, spans, mask in zip(
            some, states, offsets, inputs["attention_mask"], strict=True
        ):
            vectors, spans = vectors[mask > 0], spans[mask > 0][1:-1]
            start = example.text.lower().find(example.topic.lower())
            is_topic = (spans[:, 1] > start) & (spans[:, 0] < start + len(example.topic))
            encoded[example] = (vectors[1:-1], vectors.mean(0), is_topic & bool(example.topic))
    return encoded


def train(examples: list[Example], encoded: dict[Example, tuple[Tensor, Tensor, Tensor]]) -> Heads:
    def batch_of(some: list[Example]) -> Batch:
        return Batch.of([encoded[one][0] for one in some], [encoded[one][1] for one in some])

    head = Heads(batch_of(examples), count=4, width=64, outputs=len(KINDS) + 1, dropout=0.25)
    optimiser = torch.optim.AdamW(head.parameters(), lr=1e-3, weight_decay=0.1)
    for _ in range(8):
        for indices in torch.randperm(len(examples)).split(64):
            some = [examples[index] for index in indices]
            batch = batch_of(some)
            logits = head(batch)
            kinds = torch.tensor([[float(one.kind == kind) for kind in KINDS] for one in some])
            found = batch.pooled(logits[..., :-1], "amax")
            loss = log_loss(found, kinds[:, None].expand_as(found))
            topics, marked = torch.cat([encoded[one][2] for one in some]), logits[..., -1]
            declines = kinds[batch.owner, 1, None]
            loss += log_loss(marked, topics.float()[:, None].expand_as(marked), declines)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    head.eval()
    return head


def main(data: Path) -> None:
    torch.manual_seed(0)
    draw = random.Random(0)
    examples = written(draw) + found(data, draw)
    train(examples, encode(examples)).save("kinds")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
