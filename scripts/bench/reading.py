"""How fast a prompt is read, beside llama-bench."""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import own
from answerer import Answerer
from measure import Run

# Each of these is one token.
WORDS = ["house", "river", "green", "seven", "table", "north", "water", "small", "music", "stone"]
BARE_PROMPT = """
prompt = "bare"
[prompts.bare]
without_passage = "{question}"
[sampling]
max_tokens = 1
[engine]
"""


def by_cleanse(flags: list[str], lengths: list[int], has_kernel: bool, run: Run) -> Iterator[None]:
    """Random words, so that no cell is reused."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as settings:
        print(f"{BARE_PROMPT}own_kernel = {json.dumps(has_kernel)}", file=settings, flush=True)
        reader = Answerer(own.CLEANSE, "benchmark", "--config", settings.name, *flags)
        reader.ask({"question": "Hm?"})
    yield
    for length in lengths:
        _, row = reader.ask({"question": " ".join(random.choices(WORDS, k=length))})
        # Some models put one token of their own first.
        if len(row["prompt_tokens"]) - row["reused_tokens"] not in (length, length + 1):
            sys.exit(f"error: this model did not read {length} words as that many new tokens")
        run.add(row["prefill_s"], "")
        yield
    reader.close()


def by_llama_bench(model: str, lengths: list[int], threads: int, run: Run) -> Iterator[None]:
    """It warms up with the whole prompt, so a short one does that here."""
    yield
    for length in lengths:
        flags = f"-t {threads} -p 8,{length} -n 0 -r 1 --no-warmup -o json".split()
        found = subprocess.check_output(
            ["llama-bench", "-m", model, *flags], stderr=subprocess.DEVNULL
        )
        run.add(json.loads(found)[-1]["avg_ns"] / 1e9, "")
        yield
