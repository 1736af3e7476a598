"""Take a model of 7 or 8 billion random weights through conversion, `ask`, `serve` and `compare`.

It needs 35 GB of disk and 20 GB of memory, and resumes. Run nothing beside it.
"""

import argparse
import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import llama
import own
import random_model
import reading
import tables
from main import match
from measure import Contender, Run, peak_bytes_at_end
from served import CHAT, asking, running

ANSWER_TOKENS = 8
# Random weights are less sure than trained ones. At the first, the samples branch about as the default model's do.
TEMPERATURES = ["0.1", "0.5"]
# These make one window of a comparison.
TEXT_BYTES = 2800


def timed(*arguments: str) -> tuple[str, str]:
    """Gives what it cost, and what it printed."""
    started = time.perf_counter()
    process = subprocess.Popen([own.CLEANSE, *arguments], stdout=subprocess.PIPE, text=True)
    printed = process.stdout.read().strip() if process.stdout else ""
    peak = peak_bytes_at_end(process)
    return f"{time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB", printed


def make(source: Path, quant: str, target: Path) -> str:
    cost, path = timed("models", "pull", f"{source}:{quant}")
    shutil.move(path, target)
    return cost


def convert(name: str, f16: Path) -> str:
    checkpoint = f16.with_name("checkpoint")
    random_model.write(name, checkpoint)
    cost = make(checkpoint, "F16", f16)
    shutil.rmtree(checkpoint)
    return cost


def ask(model: Path, options: argparse.Namespace) -> str:
    flags = ["-m", str(model), "-t", str(options.threads), "--prompt", "short"]
    asked = own.questions(options.data / "triviaqa-part.jsonl", options.questions)
    prompts = own.prompts(asked, flags)
    peer = partial(
        llama.answers,
        str(model),
        llama.shared_start(prompts),
        prompts,
        1,
        options.threads,
        most_tokens=ANSWER_TOKENS,
    )
    contenders: dict[str, Contender] = {
        temperature: partial(
            own.assess, asked, [*flags, "-n", str(ANSWER_TOKENS), "--temp", temperature]
        )
        for temperature in TEMPERATURES
    }
    runs = match(model.with_name("ask.json"), {**contenders, "peer": peer})

    def cost(run: Run) -> str:
        ratio, each = sum(run.seconds) / sum(runs["peer"].seconds), sum(run.seconds) / len(asked)
        branches = run.stages.get("tokens", len(asked) * ANSWER_TOKENS) / len(asked) / ANSWER_TOKENS
        return f"{ratio:.2f} ({branches:.1f} tokens a step, {each:.1f} s, {run.peak_bytes / 1e9:.2f} GB)"

    return "; ".join(map(cost, runs.values()))


def read(model: Path, threads: int) -> str:
    lengths, flags = [32, 128], ["-m", str(model), "-t", str(threads)]
    ours = partial(reading.by_cleanse, flags, lengths, True)
    runs = match(
        model.with_name("reading.json"),
        {"ours": ours, "peer": partial(reading.by_llama_bench, str(model), lengths, threads)},
    )
    return " and ".join(
        f"{peer / own:.2f}"
        for own, peer in zip(runs["ours"].seconds, runs["peer"].seconds, strict=True)
    )


def serve(model: Path) -> str:
    started = time.perf_counter()
    with running(own.CLEANSE, "--quiet", "serve", "-m", str(model)) as server:
        reply = server.post(CHAT, asking("Who wrote Hamlet?", max_tokens=ANSWER_TOKENS))
    return f"{time.perf_counter() - started:.0f} s from its start to a reply with {len(reply['cleanse']['samples'])} samples"


def compare(files: list[Path], data: Path) -> str:
    text = files[0].with_name("text.txt")
    text.write_bytes((Path(__file__).parents[2] / "comparison/text.txt").read_bytes()[:TEXT_BYTES])
    flags = ["--text", str(text), "--limit", "1", "-n", "3", "--out", str(text.with_name("study"))]
    command = [
        "compare",
        str(data / "triviaqa-part.jsonl"),
        *flags,
        *(f"--model={file}" for file in files),
    ]
    said = subprocess.check_output(
        [own.CLEANSE, *command, "--dry-run"], stderr=subprocess.STDOUT, text=True
    )
    forecast = ", ".join(re.findall(r"(?:time: roughly|memory: about) (\S+ \w+)", said))
    return f"{timed(*command)[0]}; its forecast was {forecast}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/full-size", description=__doc__)
    parser.add_argument("name", choices=random_model.SHAPES)
    parser.add_argument("data", type=Path, help="a folder with triviaqa-part.jsonl")
    parser.add_argument("out", type=Path, help="a folder for the models and the figures")
    parser.add_argument("--questions", type=int, default=4)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    f16, q4, kept = (
        options.out.resolve() / name for name in ("F16.gguf", "Q4_K_M.gguf", "figures.json")
    )
    steps: dict[str, Callable[[], str]] = {
        "conversion": partial(convert, options.name, f16),
        "quantization to Q4_K_M": partial(make, f16, "Q4_K_M", q4),
        "`ask`, twice, and `llama-server`'s greedy answer": partial(ask, q4, options),
        "`llama-bench` / the kernel, on 32 and 128 tokens": partial(read, q4, options.threads),
        "`serve`": partial(serve, q4),
        "`compare`": partial(compare, [f16, q4], options.data),
    }
    figures: dict[str, str] = json.loads(kept.read_text()) if kept.exists() else {}
    for title in [title for title in steps if title not in figures]:
        figures[title] = steps[title]()
        kept.write_text(json.dumps(figures))
    print(tables.table(["", options.name], [list(row) for row in figures.items()]))


if __name__ == "__main__":
    main()
