"""Time cleanse and its peers on the same questions, with the same model, prompt and sampling.

Each finished run is kept in the output folder, so the same command resumes. Run nothing beside it.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import llama
import own
import tables
from measure import MAX_TOKENS, SAMPLES, Prompt, Run, peak_bytes_at_end

SETS = {"SQuAD": "squad-bench.json", "TriviaQA": "triviaqa-part.jsonl"}
MODEL = "smollm2-1.7b"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with {' and '.join(SETS.values())}")
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--questions", type=int, default=100, help="how many from each set")
    parser.add_argument("--variants", type=int, default=30, help="for cleanse's other settings")
    parser.add_argument("--few", type=int, default=10, help="for the Python peers and for `ask`")
    parser.add_argument("--threads", type=int, default=2)
    return parser.parse_args()


def kept(path: Path, measure: Callable[[], Run]) -> Run:
    if not path.exists():
        print(f"Running {path.stem}", file=sys.stderr)
        path.write_text(json.dumps(asdict(measure())))
    return Run(**json.loads(path.read_text()))


def in_python(name: str, prompts: list[Prompt], threads: int) -> Run:
    command = [sys.executable, "-B", str(Path(__file__).with_name("peers.py")), name, str(threads)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdin and process.stdout
    with process.stdin:
        json.dump([asdict(prompt) for prompt in prompts], process.stdin)
    output = process.stdout.read()
    peak = peak_bytes_at_end(process)
    return Run(**json.loads(output.splitlines()[-1]) | {"peak_bytes": peak})


def from_new_processes(commands: list[list[str]]) -> Run:
    run = Run()
    # The first is run twice, to fill the page cache.
    for number, command in enumerate(commands[:1] + commands):
        started, nowhere = time.perf_counter(), subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        run.peak_bytes = max(run.peak_bytes, peak_bytes_at_end(process))
        if number > 0:
            run.add(time.perf_counter() - started, "")
    return run


def measure_set(name: str, options: argparse.Namespace) -> dict[str, Run]:
    data, threads = options.data / SETS[name], options.threads
    count, variants, few = options.questions, options.variants, options.few
    model = own.output("models", "pull", MODEL).strip()
    shipped = ["-m", MODEL, "-t", str(threads)]
    plain = [*shipped, "--calibration", "none"]
    f16 = ["-m", f"{MODEL}:F16", *plain[2:]]
    prompts_file = options.out / f"{name}-prompts.json"

    def greedy() -> Run:
        # A first question puts the instructions' cells on disk.
        for flags in (f16, plain):
            own.greedy(data, 1, flags)
        run, prompts = own.greedy(data, count, plain)
        prompts_file.write_text(json.dumps([asdict(prompt) for prompt in prompts]))
        return run

    def prompts(count: int) -> list[Prompt]:
        return [Prompt(**prompt) for prompt in json.loads(prompts_file.read_text())[:count]]

    def ask() -> Run:
        lines = own.output("eval", str(data), "--limit", str(few), "--dry-run").splitlines()
        start = [own.CLEANSE, "ask", *plain, "--context"]
        asked = map(json.loads, lines)
        return from_new_processes([[*start, q.get("context") or "", q["question"]] for q in asked])

    def llama_cli() -> Run:
        # The template passes on the prompt as it is.
        flags = f"-t {threads} -c 1024 -n {MAX_TOKENS} --temp 0 --single-turn --no-warmup".split()
        start = ["llama-cli", "-m", model, *flags, "--chat-template", "{{ messages[-1].content }}"]
        return from_new_processes([[*start, "-p", t] for t in llama.texts(model, prompts(few))])

    contenders: dict[str, Callable[[], Run]] = {
        "own-greedy": greedy,
        "server-greedy": lambda: llama.answers(model, prompts(count), 1, threads),
        "cleanse": lambda: own.evaluate(data, count, plain),
        "shipped": lambda: own.evaluate(data, variants, shipped),
        "twenty": lambda: own.evaluate(data, variants, [*plain, "-k", str(2 * SAMPLES)]),
        "f16": lambda: own.evaluate(data, count, f16),
        "server": lambda: llama.answers(model, prompts(count), SAMPLES + 1, threads),
        "recipe": lambda: in_python("recipe", prompts(few), threads),
        "polygraph": lambda: in_python("polygraph", prompts(few), threads),
        "llama-cli": llama_cli,
        "ask": ask,
    }
    return {key: kept(options.out / f"{name}-{key}.json", run) for key, run in contenders.items()}


def main() -> None:
    options = parse_arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    model, nli = (Path(own.output("models", "pull", name).strip()) for name in (MODEL, own.NLI))
    file_bytes = sum(path.stat().st_size for path in [model, *nli.iterdir()])
    results = {name: measure_set(name, options) for name in SETS}
    for name, runs in results.items():
        print(tables.runs(name, runs))
    print(tables.ratios(results, file_bytes))


if __name__ == "__main__":
    main()
