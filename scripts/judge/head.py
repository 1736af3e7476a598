"""The small network on a frozen model's token vectors. crates/method/src/head.rs runs it."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

HEADS = Path(__file__).resolve().parents[2] / "calibrations" / "heads"
# A text's tokens and its own vector come first.
Encoded = tuple[Tensor, ...]


@dataclass
class Batch:
    """Some texts' tokens, end to end. `owner` says which text each belongs to."""

    tokens: Tensor
    whole: Tensor
    owner: Tensor

    @staticmethod
    def of(tokens: list[Tensor], whole: list[Tensor]) -> "Batch":
        owner = torch.repeat_interleave(torch.tensor([len(text) for text in tokens]))
        return Batch(torch.cat(tokens).float(), torch.stack(whole).float(), owner)

    def pooled(self, values: Tensor, how: str) -> Tensor:
        """Gives each text's `amax` or `mean` of its tokens' values."""
        owner = self.owner.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        blank = values.new_zeros(len(self.whole), *values.shape[1:])
        return blank.scatter_reduce(0, owner, values, how, include_self=False)


class Standardised(nn.Module):  # type: ignore[misc]
    """A linear layer that learns as if its inputs had mean 0 and spread 1."""

    def __init__(self, sample: Tensor, width: int, dropout: float) -> None:
        super().__init__()
        self.mean, self.spread = sample.mean(0), sample.std(0) + 1e-2
        self.linear, self.dropout = nn.Linear(sample.shape[1], width), nn.Dropout(dropout)

    def folded(self) -> Encoded:
        weight = self.dropout(self.linear.weight) / self.spread
        return weight, self.linear.bias - weight @ self.mean

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, *self.folded())


class Heads(nn.Module):  # type: ignore[misc]
    """Several heads, trained side by side. Each reads a token's vector and one of the whole text."""

    def __init__(self, sample: Batch, count: int, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.token = Standardised(sample.tokens, count * width, dropout)
        self.whole = Standardised(sample.whole, count * width, dropout)
        self.output = nn.Parameter(torch.randn(count, width, outputs) / width)
        self.output_bias = nn.Parameter(torch.zeros(count, outputs))

    def forward(self, batch: Batch) -> Tensor:
        """Gives logits of the shape [tokens, heads, outputs]."""
        hidden = torch.relu(self.token(batch.tokens) + self.whole(batch.whole)[batch.owner])
        by_head = hidden.view(len(hidden), *self.output.shape[:2])
        return torch.einsum("thw,hwo->tho", by_head, self.output) + self.output_bias

    def save(self, name: str, model_sha256: str = "") -> None:
        """Their mean is one wider head."""
        (token, token_bias), (whole, whole_bias) = self.token.folded(), self.whole.folded()
        tensors = {
            "token": token,
            "whole": whole,
            "bias": (token_bias + whole_bias)[None],
            "output": self.output.flatten(0, 1).T / len(self.output),
            "output_bias": self.output_bias.mean(0)[None],
        }
        halves = {key: value.detach().half().contiguous() for key, value in tensors.items()}
        save_file(halves, HEADS / f"{name}.safetensors", {"model_sha256": model_sha256})


def of_whole_texts(
    texts: list[Encoded],
    targets: list[list[int | None]],
    pooling: str,
    count: int,
    width: int,
) -> Heads:
    """Trains on each text's tokens and its own vector. A target of None is not known."""

    def batch_of(some: list[Encoded]) -> Batch:
        return Batch.of([text[0] for text in some], [text[1] for text in some])

    wanted = torch.tensor([[[float(value == 1) for value in row]] for row in targets])
    known = torch.tensor([[[float(value is not None) for value in row]] for row in targets])
    head = Heads(batch_of(texts), count, width, outputs=len(targets[0]), dropout=0.3)
    optimiser = torch.optim.AdamW(head.parameters(), lr=1e-3, weight_decay=0.1)
    for _ in range(6):
        for indices in torch.randperm(len(texts)).split(64):
            batch = batch_of([texts[index] for index in indices])
            logits = batch.pooled(head(batch), pooling)
            optimiser.zero_grad()
            log_loss(logits, wanted[indices].expand_as(logits), known[indices]).backward()
            optimiser.step()
    head.eval()
    return head
