"""Time cleanse and its peers on the same questions, with the same model, prompt and sampling.

The sides of each ratio take turns. Each finished match is kept in the output folder, so the same
command resumes. Run nothing beside it.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import llama
import own
import reading
import tables
from answerer import Answerer
from measure import MAX_TOKENS, SAMPLES, Contender, Prompt, Run, Runs, in_turns, peak_bytes_at_end

SETS = {"SQuAD": "squad-bench.json", "TriviaQA": "triviaqa-part.jsonl"}
MODEL, LARGER_MODEL = "smollm2-1.7b", "smollm3-3b"
QUANTS = ["Q4_K_M", "Q8_0", "Q4_0"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with {' and '.join(SETS.values())}")
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--quick", action="store_true", help="ten minutes, and no PyTorch")
    parser.add_argument("--questions", type=int, default=30, help="how many from each set")
    parser.add_argument("--variants", type=int, default=10, help="for cleanse's other settings")
    parser.add_argument("--few", type=int, default=5, help="for the Python peers and for `ask`")
    parser.add_argument("--threads", type=int, default=2)
    return parser.parse_args()


def match(path: Path, contenders: dict[str, Contender]) -> Runs:
    if not path.exists():
        print(f"Running {path.stem}", file=sys.stderr)
        path.write_text(json.dumps(in_turns(contenders), default=asdict))
    return {name: Run(**run) for name, run in json.loads(path.read_text()).items()}


def in_python(prompts: list[Prompt], threads: int) -> dict[str, Contender]:
    """The two share a process, since each would need 11 GB."""
    started: list[Answerer] = []
    runs: list[Run] = []

    def contender(name: str, run: Run) -> Iterator[None]:
        if not started:
            script = str(Path(__file__).with_name("peers.py"))
            started.append(Answerer(sys.executable, "-B", script, str(threads)))
        run.note = started[0].ask({})[1]["note"]
        yield
        for prompt in prompts:
            one = Run(**started[0].ask({"name": name, "prompt": asdict(prompt)})[1])
            run.add(one.seconds[0], one.answers[0], **one.stages)
            yield
        runs.append(run)
        if len(runs) == 2:
            runs[0].peak_bytes = runs[1].peak_bytes = started[0].close()

    return {name: partial(contender, name) for name in ("recipe", "polygraph")}


def from_new_processes(commands: list[list[str]], run: Run) -> Iterator[None]:
    # The first is run twice, to fill the page cache.
    for number, command in enumerate(commands[:1] + commands):
        started, nowhere = time.perf_counter(), subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        run.peak_bytes = max(run.peak_bytes, peak_bytes_at_end(process))
        if number > 0:
            run.add(time.perf_counter() - started, "")
        yield


def measure_set(name: str, options: argparse.Namespace) -> list[Runs]:
    data, threads, file = options.data / SETS[name], options.threads, own.model_file(MODEL)
    count, variants, few = options.questions, options.variants, options.few
    flags, f16 = (["-m", model, "-t", str(threads)] for model in (MODEL, f"{MODEL}:F16"))
    asked = own.questions(data, max(count, variants, few))
    prompts = own.prompts(asked, flags)
    server = partial(llama.answers, file, llama.shared_start(prompts))

    def beside_eval(title: str, count: int, others: dict[str, Contender]) -> Runs:
        evaluate: Contender = partial(own.evaluate, data, count, flags)
        return match(options.out / f"{name}-{title}.json", {"eval": evaluate, **others})

    own.warm_up(asked, flags)
    greedy: dict[str, Contender] = {
        "assess": partial(own.assess, asked[:count], flags),
        "own-greedy": partial(own.greedy, asked[:count], flags),
        "server-greedy": partial(server, prompts[:count], 1, threads),
    }
    matches = [beside_eval("greedy", count, greedy)]
    if options.quick:
        return matches

    own.warm_up(asked, f16)
    varied: dict[str, Contender] = {
        "settled": partial(own.evaluate, data, variants, [*flags, "--until-settled"]),
        "twenty": partial(own.evaluate, data, variants, [*flags, "-k", str(2 * SAMPLES)]),
        "f16": partial(own.evaluate, data, variants, f16),
        "server": partial(server, prompts[:variants], SAMPLES + 1, threads),
    }
    matches.append(beside_eval("variants", variants, varied))
    matches.append(beside_eval("python", few, in_python(prompts[:few], threads)))

    ask = [own.CLEANSE, "ask", *flags, "--context"]
    asks = [[*ask, line.get("context", ""), line["question"]] for line in asked[:few]]
    plain = f"-t {threads} -c 1024 -n {MAX_TOKENS} --temp 0 --single-turn --no-warmup".split()
    # The template passes on the prompt as it is.
    cli = ["llama-cli", "-m", file, *plain, "--chat-template", "{{ messages[-1].content }}"]
    clis = [[*cli, "-p", text] for text in llama.texts(file, prompts[:few])]
    cold = {"ask": asks, "llama-cli": clis}
    starts: dict[str, Contender] = {key: partial(from_new_processes, cold[key]) for key in cold}
    return [*matches, match(options.out / f"{name}-starts.json", starts)]


def measure_reading(quant: str, options: argparse.Namespace) -> dict[int, Runs]:
    model, threads = f"{MODEL}:{quant}", options.threads
    flags = ["-m", model, "-t", str(threads)]
    turns = {32: 3, 512: 1} if options.quick else {16: 3, 32: 3, 128: 2, 512: 1}

    def at(length: int) -> Runs:
        lengths = [length] * turns[length]
        contenders: dict[str, Contender] = {
            "kernel": partial(reading.by_cleanse, flags, lengths, True),
            "plain": partial(reading.by_cleanse, flags, lengths, False),
            "llama-bench": partial(reading.by_llama_bench, own.model_file(model), lengths, threads),
        }
        return match(options.out / f"reading-{quant}-{length}.json", contenders)

    return {length: at(length) for length in turns}


def measure_tail(options: argparse.Namespace) -> Runs:
    data, count = options.data / SETS["TriviaQA"], options.questions
    asked, flags = own.questions(data, count), ["-m", LARGER_MODEL, "-t", str(options.threads)]
    own.warm_up(asked, flags)
    contenders: dict[str, Contender] = {
        "eval": partial(own.evaluate, data, count, flags),
        "own-greedy": partial(own.greedy, asked, flags),
    }
    return match(options.out / "tail.json", contenders)


def main() -> None:
    options = parse_arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    results = {name: measure_set(name, options) for name in SETS}
    speeds = {quant: measure_reading(quant, options) for quant in QUANTS}
    tail = measure_tail(options)
    print(tables.ratios(results))
    for name, matches in results.items():
        print(tables.runs(name, matches))
    print(tables.reading(speeds))
    print(tables.tail(LARGER_MODEL, tail))


if __name__ == "__main__":
    main()
