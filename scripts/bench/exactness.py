#!/usr/bin/env python3
"""How far the kernel and llama.cpp's arithmetic each lie from the same weights in F16.

It needs `llama-quantize` on the PATH, and twice the model's F16 size on disk.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

import own
import tables
from answerer import Answerer, Row


def answers(model: str, has_kernel: bool, asked: list[Row], texts: list[Row]) -> list[list[Row]]:
    """Gives the greedy answers to the questions, and then the model's reading of the texts."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as settings:
        print(f"[engine]\nown_kernel = {json.dumps(has_kernel)}", file=settings, flush=True)
        flags = [
            "-m",
            model,
            "--config",
            settings.name,
            "--calibration",
            "none",
            "--prompt",
            "short",
        ]
        asker = Answerer(own.CLEANSE, "--quiet", "ask", "--jsonl", "-k", "2", "-n", "1", *flags)
        firsts = [asker.ask(line)[1]["answer"] for line in asked]
        asker.close()
        reader = Answerer(own.CLEANSE, "--quiet", "score", "-", *flags)
        read = [reader.ask(line)[1]["samples"][0] for line in texts]
        reader.close()
    return [firsts, read]


def distances(found: list[Row], exact: list[Row]) -> list[float]:
    """They are those of the log-probabilities, where the tokens are the same."""
    alike = [(a, b) for a, b in zip(found, exact, strict=True) if a["tokens"] == b["tokens"]]
    return [abs(x - y) for a, b in alike for x, y in zip(a["logprobs"], b["logprobs"], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with triviaqa-part.jsonl")
    parser.add_argument("--model", default="smollm2-1.7b:Q4_K_M")
    parser.add_argument("--questions", type=int, default=60)
    options = parser.parse_args()
    asked = own.questions(options.data / "triviaqa-part.jsonl", options.questions)
    lines = (
        (Path(__file__).parents[2] / "comparison/text.txt").read_text(encoding="utf-8").splitlines()
    )
    openings = [line.split(". ")[0] for line in lines if len(line) > 300]
    texts = [{"question": "Say something.", "samples": [text, text]} for text in openings]
    file = own.model_file(options.model)
    with tempfile.TemporaryDirectory() as folder:
        widened = f"{folder}/F16.gguf"
        subprocess.run(
            ["llama-quantize", "--allow-requantize", file, widened, "F16"],
            check=True,
            capture_output=True,
        )
        exact = answers(widened, False, asked, texts)
    rows = []
    for title, has_kernel in [("the kernel", True), ("`own_kernel = false`", False)]:
        found = answers(file, has_kernel, asked, texts)
        others = sum(a["tokens"] != b["tokens"] for a, b in zip(found[0], exact[0], strict=True))
        first, text = map(distances, found, exact)
        rows.append(
            [
                title,
                f"{others} of {len(asked)}",
                f"{mean(first):.3f}",
                f"{mean(text):.3f} on {len(text)} tokens",
            ]
        )
    print(
        tables.table(
            ["", "other first tokens", "its log-probability", "that of a text's token"], rows
        )
    )


if __name__ == "__main__":
    main()
