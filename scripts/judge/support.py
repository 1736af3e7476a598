"""Trains the head of one entailment model, and writes the feature table of its formula.

    support.py NAME MODEL_FOLDER REPLIES_FOLDER CLAIMS.jsonl...

Each of five heads leaves out a fifth of the sources. The table is scored by five others, which each
leave out whole sets, since people bring domains that no head has seen.
"""

import csv
import difflib
import json
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from head import HEADS, Batch, Heads
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

FOLDS, WIDTH, EPOCHS, DROPOUT, RATE, DECAY = 5, 32, 10, 0.3, 4e-4, 3.0
# A token's vector joins those of so many layers.
LAYERS = 4
# The formula is fitted as if this share of the sentences were right. The sets are about half wrong.
RIGHT_SHARE = 0.78
SETS_BY_FOLD = [
    ["wice", "contractnli", "scitab"],
    ["q2", "foolmetwice", "bump"],
    ["ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt", "machine_factcg"],
    ["summedits", "factcheck_gpt", "drawn"],
    ["written", "scifact", "expertqa"],
]
Row = dict[str, Any]


@dataclass
class Claim:
    reply: Row
    scores: dict[str, float]
    tokens: Tensor
    whole: Tensor
    is_right: bool
    # Set where it is known which tokens are wrong.
    wrong_tokens: Tensor | None

    def fold(self) -> int:
        return zlib.crc32(f"{self.reply['set']} {self.reply['group']}".encode()) % FOLDS


def wrong_tokens(sentence: str, spans: list[range], record: Row) -> Tensor:
    """The spans count the sentence's characters, and the tokens count bytes of its plain text."""
    claim, marked = record["claim"], set[int]()
    for at, own, size in difflib.SequenceMatcher(
        None, sentence, claim, False
    ).get_matching_blocks():
        wrong = (own + step for step in range(size) if any(at + step in span for span in spans))
        marked.update(len(claim[:index].encode()) for index in wrong if claim[index] != " ")
    return torch.tensor([not marked.isdisjoint(range(*span)) for span in record["spans"]])


def claims_of(reply: Row, found: Row) -> Iterator[tuple[str, Claim]]:
    sentences = [sentence for sentence in found["sentences"] if "support" in sentence["scores"]]
    if not (reply["correct"] or "wrong" in reply or len(sentences) == 1):
        return
    for sentence, record in zip(sentences, found["records"], strict=True):
        start, end = sentence["start"], sentence["end"]
        marks = reply.get("wrong", [] if reply["correct"] else [[start, end]])
        spans = [
            range(first - start, last - start)
            for first, last in marks
            if first < end and last > start
        ]
        values = torch.frombuffer(bytearray(Path(record["file"]).read_bytes()), dtype=torch.half)
        width = len(values) // (1 + LAYERS * len(record["spans"]))
        wrong = wrong_tokens(reply["answer"][start:end], spans, record)
        is_known = not spans or "wrong" in reply and 0 < wrong.float().mean() < 0.8
        tokens, whole = values[width:].view(len(wrong), -1), values[:width]
        yield (
            record["file"],
            Claim(reply, sentence["scores"], tokens, whole, not spans, wrong if is_known else None),
        )


def read(replies: Path, outputs: list[Path]) -> list[Claim]:
    halves = (path.read_bytes().splitlines() for path in replies.glob("replies-?.jsonl"))
    by_id = {row["id"]: row for half in halves for row in map(json.loads, half)}
    lines = (json.loads(line) for path in outputs for line in path.read_bytes().splitlines())
    return list(
        dict(pair for found in lines for pair in claims_of(by_id[found["id"]], found)).values()
    )


def batch_of(claims: list[Claim]) -> Batch:
    return Batch.of([claim.tokens for claim in claims], [claim.whole for claim in claims])


def losses(heads: Heads, claims: list[Claim]) -> Tensor:
    """Gives [claims, heads]. A claim is wrong if its worst token is."""
    batch = batch_of(claims)
    wrong, right = heads(batch).unbind(2)
    is_right = torch.tensor([float(claim.is_right) for claim in claims])[:, None].expand(-1, FOLDS)
    whole = log_loss(batch.pooled(right, "mean"), is_right, reduction="none")
    worst = log_loss(batch.pooled(wrong, "amax"), 1 - is_right, reduction="none")
    marks = [claim.wrong_tokens for claim in claims]
    targets = torch.cat(
        [
            torch.zeros(len(claim.tokens)) if known is None else known.float()
            for claim, known in zip(claims, marks, strict=True)
        ]
    )
    weights = torch.cat([token_weights(claim) for claim in claims])
    each = log_loss(wrong, targets[:, None].expand_as(wrong), weights[:, None], reduction="none")
    return whole + worst + batch.pooled(each, "mean")


def token_weights(claim: Claim) -> Tensor:
    """A claim's few wrong tokens count as much as all its others."""
    if claim.wrong_tokens is None:
        return torch.zeros(len(claim.tokens))
    return torch.where(claim.wrong_tokens, 1 / claim.wrong_tokens.float().mean(), 1.0)


def train(claims: list[Claim], folds: Tensor) -> Heads:
    torch.manual_seed(0)
    heads = Heads(batch_of(claims[::8]), FOLDS, WIDTH, outputs=2, dropout=DROPOUT)
    inputs = [heads.token.linear.weight, heads.whole.linear.weight]
    others = [part for part in heads.parameters() if all(part is not one for one in inputs)]
    groups = [{"params": inputs, "weight_decay": DECAY}, {"params": others, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups)
    batches = [some for _ in range(EPOCHS) for some in torch.randperm(len(claims)).split(48)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [RATE, 10 * RATE], len(batches), pct_start=0.1
    )
    for indices in batches:
        is_seen = folds[indices, None] != torch.arange(FOLDS)
        optimiser.zero_grad()
        (losses(heads, [claims[index] for index in indices]) * is_seen).mean().backward()
        optimiser.step()
        schedule.step()
    heads.eval().requires_grad_(False)
    return heads


def add_scores(heads: Heads, claims: list[Claim], folds: Tensor) -> None:
    for at in range(0, len(claims), 100):
        some = claims[at : at + 100]
        logits = heads(batch_of(some)).split([len(claim.tokens) for claim in some])
        for claim, own, fold in zip(some, logits, folds[at : at + 100], strict=True):
            wrong, right = own[:, fold].unbind(1)
            claim.scores |= {
                "learned_support": float(right.mean()),
                "worst_word": float(wrong.max()),
            }


def write_table(name: str, claims: list[Claim]) -> None:
    """Whole replies are kept, and of the other wrong claims only enough to give RIGHT_SHARE."""
    names = [
        "learned_support",
        "worst_word",
        "support",
        "conflict",
        "new_words",
        "new_number",
        "new_name",
    ]
    single = [claim for claim in claims if not claim.reply["set"].startswith("ragtruth")]
    right = sum(claim.is_right for claim in single)
    kept = right * (1 / RIGHT_SHARE - 1) / (len(single) - right)
    with (HEADS.parent / "features" / f"{name}.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["group", "right", "passage", *names])
        for number, claim in enumerate(claims):
            is_whole = claim.reply["set"].startswith("ragtruth")
            if is_whole or claim.is_right or zlib.crc32(str(number).encode()) < kept * 2**32:
                values = (f"{claim.scores[name]:.3g}" for name in names)
                table.writerow([claim.reply["id"], int(claim.is_right), 1, *values])


def main(name: str, model: Path, replies: Path, *outputs: Path) -> None:
    claims = read(replies, list(outputs))
    heads = train(claims, torch.tensor([claim.fold() for claim in claims]))
    heads.save(name, (model / "source.sha256").read_text())
    fold_of = {one: fold for fold, sets in enumerate(SETS_BY_FOLD) for one in sets}
    folds = torch.tensor([fold_of[claim.reply["set"]] for claim in claims])
    add_scores(train(claims, folds), claims, folds)
    # The drawn replies are so alike that they would make the formula too sure.
    write_table(name, [claim for claim in claims if claim.reply["set"] != "drawn"])


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
