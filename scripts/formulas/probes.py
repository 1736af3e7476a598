"""Fits the built-in probes, and writes the feature tables of the formulas that take their scores.

Each line of a table is scored by a probe that has not seen its question. crates/method/src/probe.rs
fits a user's probe in the same way.
"""

import hashlib
import json
import sys
import zlib
from pathlib import Path

import numpy as np
from features import CALIBRATIONS, Row, labelled_sentences, read, whole_chats, write, write_answers

FOLDS, PENALTY = 10, 2.0


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def answers(log: Path) -> list[Row]:
    """Gives the rows that have a verdict, each with its `readout` from the file beside the log."""
    stored = log.with_name(f"{log.name}.vectors").read_bytes()
    layout = np.dtype([("key", "V8"), ("bits", "<u2", int.from_bytes(stored[20:24], "little"))])
    by_key = {bytes(one["key"]): one["bits"] for one in np.frombuffer(stored, layout, offset=24)}
    with log.open("rb") as file:
        model = json.loads(file.readline())["identity"]["model_sha256"]

    def readout(row: Row) -> np.ndarray:
        parts = (
            text.encode() for text in (model, row["id"], row["question"], row["answer"]["text"])
        )
        digest = hashlib.sha256(b"".join(len(part).to_bytes(8, "little") + part for part in parts))
        return from_bfloat16(by_key[digest.digest()[:8]])

    return [
        row | {"readout": readout(row)}
        for row in read(log)
        if row["verdict"] and row["answer"]["text"]
    ]


def fit(rows: list[Row]) -> str:
    """Gives each row its score, and the probe as TOML."""
    inputs = np.array([row["readout"] for row in rows], np.float32)
    centre, spread = inputs.mean(0), inputs.std(0) + 1e-3
    inputs = (inputs - centre) / spread
    outcomes = np.array([1.0 if row["correct_meaning"] else -1.0 for row in rows])
    inverse = np.linalg.inv(inputs @ inputs.T + PENALTY * inputs.shape[1] * np.eye(len(rows)))
    duals = inverse @ (outcomes - outcomes.mean())
    folds = np.array([zlib.crc32(row["question"].encode()) % FOLDS for row in rows])
    for fold in range(FOLDS):
        # A ridge regression's errors on rows that it leaves out follow from the whole fit.
        left = np.flatnonzero(folds == fold)
        errors = np.linalg.solve(inverse[np.ix_(left, left)], duals[left])
        for index, score in zip(left, outcomes[left] - errors, strict=True):
            rows[index]["scores"]["probe"] = score
    exact = (duals @ inputs / spread).astype(np.float32)
    bits = ((exact.view(np.uint32) + 0x8000) >> 16).astype("<u2")
    bias = outcomes.mean() - from_bfloat16(bits).astype(float) @ centre
    return f'bias = {bias:.6f}\nweights = "{bits.tobytes().hex()}"\n'


def main(logs: Path) -> None:
    closed, more = answers(logs / "fit-closed.jsonl"), answers(logs / "fit-probe.jsonl")
    chats, sentences = (
        whole_chats(logs / "chat-fit.jsonl"),
        labelled_sentences(logs / "long-fit.jsonl"),
    )
    probes = {"own_answer": fit(closed + more)}
    write_answers("closed", closed)
    probes["chat_sentence"] = fit(chats + closed + more)
    write_answers("chat", chats)
    probes["against_own_samples"] = fit(sentences + chats)
    labels = [
        {"group": one["group"], "right": one["correct_meaning"], "passage": False}
        for one in sentences
    ]
    write("own-sentences", labels, [one["scores"] for one in sentences])
    tables = "".join(f"\n[{subject}]\n{probe}" for subject, probe in probes.items())
    (CALIBRATIONS / "probes.toml").write_text(
        f"# scripts/formulas/probes.py writes this file.\n{tables}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
