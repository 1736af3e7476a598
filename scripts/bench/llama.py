"""Timing llama-server, on loopback."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from measure import MAX_TOKENS, STOP, TEMPERATURE, TOP_K, TOP_P, Prompt, Run, peak_bytes_at_end

# Room for the longest passage. The default would spend time and memory on unused cells.
CELLS = 2048

Post = Callable[[str, dict[str, Any]], Any]


def answers(
    model: str,
    start: list[int],
    prompts: list[Prompt],
    count: int,
    threads: int,
    run: Run,
    most_tokens: int = MAX_TOKENS,
) -> Iterator[None]:
    """One greedy answer, or `count` samples in one request, which reads the prompt once."""
    sampling = {
        "n_cmpl": count,
        "samplers": ["temperature", "top_k", "top_p"],
        "temperature": TEMPERATURE if count > 1 else 0,
        "top_k": TOP_K,
        "top_p": TOP_P,
        "n_predict": most_tokens,
        "stop": [STOP],
        "cache_prompt": True,
        "id_slot": 0,
    }
    with server(model, count, threads, run) as post:
        # cleanse finds the instructions' cells on disk, so they are not timed here either.
        post("completion", {"prompt": start, "n_predict": 1, "id_slot": 0})
        yield
        for seed, prompt in enumerate(prompts):
            started = time.perf_counter()
            reply = post("completion", {"prompt": prompt.tokens, "seed": seed, **sampling})
            seconds = time.perf_counter() - started
            drawn = reply if count > 1 else [reply]
            if len(drawn) != count:
                sys.exit("error: this llama-server draws one answer a request; install a newer one")
            reading = max(one["timings"]["prompt_ms"] for one in drawn) / 1000
            run.add(seconds, drawn[0]["content"], prompt=reading, answers=seconds - reading)
            yield


def shared_start(prompts: list[Prompt]) -> list[int]:
    columns = zip(*(prompt.tokens for prompt in prompts), strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def texts(model: str, prompts: list[Prompt]) -> list[str]:
    with server(model, 1, 1, Run()) as post:
        return [post("detokenize", {"tokens": prompt.tokens})["content"] for prompt in prompts]


@contextmanager
def server(model: str, slots: int, threads: int, run: Run) -> Iterator[Post]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} -t {threads} -np {slots} -c {CELLS} --kv-unified"
    # Copying each finished prompt aside would only slow it down here.
    command = ["llama-server", "-m", model, *flags.split(), "--cache-ram", "0"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path: str, body: dict[str, Any]) -> Any:
        with direct.open(f"http://127.0.0.1:{port}/{path}", json.dumps(body).encode()) as reply:
            return json.load(reply)

    while True:
        try:
            post("tokenize", {"content": ""})
            break
        except OSError:
            if process.poll() is not None:
                sys.exit(f"error: llama-server did not start: {' '.join(command)}")
            time.sleep(0.2)
    try:
        yield post
    finally:
        process.terminate()
        run.peak_bytes = peak_bytes_at_end(process, may_fail=True)
