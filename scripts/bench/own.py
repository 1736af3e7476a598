"""Timing cleanse."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from answerer import Answerer, Row
from measure import Prompt, Run, peak_bytes_at_end

CLEANSE = os.environ.get("CLEANSE", "cleanse")
NLI = "nli-deberta-v3-base"


def output(*arguments: str) -> str:
    return subprocess.check_output([CLEANSE, *arguments], text=True)


def model_file(name: str) -> str:
    return output("models", "pull", name).strip()


def questions(data: Path, count: int) -> list[Row]:
    """They are in the order in which `eval` asks them."""
    listed = output("eval", str(data), "--limit", str(count), "--dry-run").splitlines()
    rows = map(json.loads, listed)
    return [{key: row[key] for key in ("question", "context") if row.get(key)} for row in rows]


def summaries(data: Path) -> dict[str, str]:
    """One of RAGTruth's summaries for each source."""
    rows = map(json.loads, (data / "ragtruth-part.jsonl").read_bytes().splitlines())
    return {row["context"]: row["answer"] for row in rows if row["task"] == "summary"}


def prompts(asked: list[Row], flags: list[str]) -> list[Prompt]:
    lister = Answerer(CLEANSE, "benchmark", "--tokens", *flags)
    found = [Prompt(line["question"], lister.ask(line)[1]["prompt_tokens"]) for line in asked]
    lister.close()
    return found


def warm_up(asked: list[Row], flags: list[str]) -> None:
    """Fills the page cache, and puts the instructions' cells on disk."""
    writer = Answerer(CLEANSE, "benchmark", *flags)
    writer.ask(dict.fromkeys(asked[0], "Hm?"))
    writer.close()


def greedy(asked: list[Row], flags: list[str], run: Run) -> Iterator[None]:
    """One greedy answer from cleanse's build of llama.cpp, with nothing sampled or scored."""
    writer = Answerer(CLEANSE, "benchmark", *flags)
    writer.ask(dict.fromkeys(asked[0], "Hm?"))
    yield
    for line in asked:
        seconds, row = writer.ask(line)
        run.add(seconds, row["answer"], prompt=row["prefill_s"], answers=row["decode_s"])
        yield
    run.peak_bytes = writer.close()


def assess(asked: list[Row], flags: list[str], run: Run) -> Iterator[None]:
    """All that `eval` does for a question, but for grading the answer against its references."""
    asker = Answerer(CLEANSE, "--quiet", "ask", "--jsonl", *flags)
    asker.ask(dict.fromkeys(asked[0], "Hm?"))
    yield
    for line in asked:
        seconds, row = asker.ask(line)
        drawn = [answer["tokens"] for answer in (row["answer"], *row["samples"])]
        starts = {tuple(tokens[: at + 1]) for tokens in drawn for at in range(len(tokens))}
        run.add(seconds, row["answer"]["text"], **stages(row), tokens=len(starts))
        yield
    run.peak_bytes = asker.close()


def stages(row: Row, paused: float = 0.0) -> dict[str, float]:
    """A process is paused as it starts on a prompt, and its own clock runs on."""
    reading, answers, entailment = (
        row["timings"][f"{stage}_ms"] / 1000 for stage in ("prefill", "decode", "nli")
    )
    prompt = reading - paused if paused < reading else reading
    return {"prompt": prompt, "answers": answers, "entailment": entailment}


def evaluate(data: Path, count: int, flags: list[str], run: Run) -> Iterator[None]:
    """A question's time runs from one line of the log to the next, so scoring and grading are in
    it. Between its turns the process is stopped."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "run.jsonl"
        command = [CLEANSE, "eval", str(data), "--limit", str(count), "--out", str(log), *flags]
        # In this script's group, a stopped process would be hung up when the user's shell ends.
        process = subprocess.Popen([*command, "-q"], stdout=subprocess.DEVNULL, process_group=0)
        stopped = time.perf_counter()
        for number in range(count + 1):
            started = time.perf_counter()
            os.kill(process.pid, signal.SIGCONT)
            row = line_once_written(log, number, process.pid)
            os.kill(process.pid, signal.SIGSTOP)
            paused, stopped = started - stopped, time.perf_counter()
            if number > 0:
                run.add(stopped - started, row["answer"]["text"], **stages(row, paused))
            yield
        os.kill(process.pid, signal.SIGCONT)
        run.peak_bytes = peak_bytes_at_end(process)


def line_once_written(path: Path, number: int, writer: int) -> Row:
    size = 0
    while True:
        has_ended = os.waitid(os.P_PID, writer, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        if path.exists() and path.stat().st_size != size:
            content = path.read_bytes()
            size, lines = len(content), content.split(b"\n")[:-1]
            if len(lines) > number:
                row: Row = json.loads(lines[number])
                return row
        if has_ended:
            sys.exit(f"error: `eval` ended before its question {number}")
        time.sleep(0.01)
