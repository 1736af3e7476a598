"""Timing cleanse."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Prompt, Run, peak_bytes_at_end

CLEANSE = os.environ.get("CLEANSE", "cleanse")
NLI = "nli-deberta-v3-base"


def output(*arguments: str) -> str:
    return subprocess.check_output([CLEANSE, *arguments], text=True)


def greedy(data: Path, count: int, flags: list[str]) -> tuple[Run, list[Prompt]]:
    """One greedy answer from cleanse's build of llama.cpp, with nothing drafted or scored."""
    run, prompts = Run(), []
    with tempfile.TemporaryFile("w+") as questions:
        questions.write(output("eval", str(data), "--limit", str(count), "--dry-run"))
        questions.seek(0)
        command = [CLEANSE, "benchmark", *flags]
        process = subprocess.Popen(command, stdin=questions, stdout=subprocess.PIPE)
    for row in map(json.loads, process.stdout or []):
        run.add(row["seconds"], row["answer"], prompt=row["prefill_s"], answers=row["decode_s"])
        prompts.append(Prompt(row["question"], row["prompt_tokens"]))
    run.peak_bytes = peak_bytes_at_end(process)
    return run, prompts


def evaluate(data: Path, count: int, flags: list[str]) -> Run:
    """A question's time runs from one line of the log to the next, so all scoring is in it."""
    run = Run()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "run.jsonl"
        command = [CLEANSE, "eval", str(data), "--limit", str(count), "--out", str(log), *flags]
        process = subprocess.Popen([*command, "--quiet"], stdout=subprocess.DEVNULL)
        lines = lines_as_written(log, process.pid)
        before, _ = next(lines, (0.0, ""))
        for now, line in lines:
            row = json.loads(line)
            spent = {stage: value / 1000 for stage, value in row["timings"].items()}
            stages = {"prompt": spent["prefill_ms"], "answers": spent["decode_ms"]}
            run.add(now - before, row["answer"]["text"], **stages, entailment=spent["nli_ms"])
            before = now
        run.peak_bytes = peak_bytes_at_end(process)
    return run


def lines_as_written(path: Path, writer: int) -> Iterator[tuple[float, str]]:
    given, size, has_ended = 0, 0, False
    while not has_ended:
        time.sleep(0.02)
        has_ended = os.waitid(os.P_PID, writer, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        if path.exists() and path.stat().st_size != size:
            now, content = time.perf_counter(), path.read_bytes()
            lines = content.split(b"\n")[:-1]
            yield from ((now, line.decode()) for line in lines[given:])
            given, size = len(lines), len(content)
