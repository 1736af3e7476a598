"""Send a server mixed requests, some broken and some abandoned, and watch its memory."""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from served import CHAT, CLEANSE, Row, Server, asking, running

LANDS = ["France", "Peru", "Japan", "Kenya", "Norway", "India", "Chile", "Egypt"]
BROKEN = [
    b"{",
    b"[]",
    b"\xff\xfe\x00",
    b'{"messages": 7}',
    b'{"messages": [], "n": 2}',
    b"[" * 9999,
]
KINDS = {"plain": 25, "stream": 20, "scored": 8, "check": 7, "ask": 3, "score": 2}
KINDS |= {"broken": 15, "leaves": 10, "leaves a stream": 10}
PARTS = 8


def send(server: Server, number: int) -> str:
    """Gives the request's kind. It fails unless one that waits gets its own reply, and only one."""
    draw = random.Random(number)
    [kind] = draw.choices(list(KINDS), list(KINDS.values()))
    question = f"{number}: What is the capital of {draw.choice(LANDS)}?"
    source = f"Ticket {number} is open. " * draw.randint(1, 6)
    samples = {"samples": 2 if kind == "scored" else 0}
    body = asking(question, max_tokens=draw.randint(1, 8), seed=number, cleanse=samples)
    lines: dict[str, Row] = {
        "ask": {},
        "score": {"samples": ["Oslo", "Lima"]},
        "check": {"answer": f"Ticket {number} is closed.", "context": source},
    }
    if kind == "broken":
        with server.request(CHAT, draw.choice(BROKEN)) as response:
            assert response.status == 400 and json.load(response)["error"]["message"]
    elif kind == "leaves":
        sent = json.dumps(body | {"max_tokens": 500}).encode()
        head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(sent)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(head.encode() + sent[: draw.choice([9, len(sent)])])
            time.sleep(draw.random() / 5)
    elif kind == "leaves a stream":
        chunks = server.stream(body | {"max_tokens": 500})
        with suppress(StopIteration):
            next(chunks), next(chunks)
    elif kind == "stream":
        [last] = [chunk for chunk in server.stream(body) if chunk["choices"][0]["finish_reason"]]
        assert last["cleanse"]["question"] == question
    elif kind in lines:
        found = server.post(f"/v1/{kind}", lines[kind] | {"question": question})
        assert found["question"] == question and "error" not in found
    else:
        found = server.post(CHAT, body)["cleanse"]
        assert found["question"] == question and "error" not in found
    return kind


def megabytes(server: Server) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])) * 1024 / 1e6


def soak(
    server: Server, pool: ThreadPoolExecutor, count: int, send: Callable[[int], str], rest: float
) -> set[str]:
    """Prints the memory as it goes. Gives the lines of the metrics, `rest` seconds after the end."""
    size, kinds, memory = count // PARTS, Counter[str](), []
    for part in range(PARTS):
        numbers = range(part * size, (part + 1) * size)
        kinds.update(pool.map(send, numbers))
        memory.append(megabytes(server))
        print(f"after {numbers.stop} requests: {memory[-1]:.0f} MB", flush=True)
    print(", ".join(f"{sent} {kind}" for kind, sent in kinds.most_common()))
    print(f"Memory at the end over that after a quarter: {memory[-1] / memory[1]:.3f}")
    time.sleep(rest)
    with server.request("/metrics") as response:
        return set(response.read().decode().splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/server --soak", description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    options, flags = parser.parse_known_args()
    small = ["-m", "smollm2-135m", "--nli", "nli-deberta-v3-small", "-k", "2"]
    with running(CLEANSE, "-q", "serve", *small, *flags) as server, ThreadPoolExecutor(8) as pool:
        metrics = soak(server, pool, options.requests, lambda number: send(server, number), rest=2)
    if not {"cleanse_requests_running 0", "cleanse_requests_waiting 0"} <= metrics:
        sys.exit("error: the server still works for a client that has left")


if __name__ == "__main__":
    main()
