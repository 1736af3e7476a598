"""Time `cleanse serve` in turns with llama-server, on one file and with as many threads.

Run nothing beside it. With --soak as its first argument, the script tests the server's memory.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from measure import rest
from served import CLEANSE, Row, Server, asking, running

CLIENTS = [1, 4, 16]
UNSCORED: Row = {"cleanse": {"samples": 0}}
SHORT, LONG = "{} Answer in one sentence.", "{} Explain the background at length."
# The last two numbers are the clients, and the requests in one turn.
SCORED = [("short", SHORT, 1, 3), ("short", SHORT, 4, 12), ("long", LONG, 4, 4)]


@dataclass
class Tally:
    first_tokens: list[float] = field(default_factory=list)
    tokens: int = 0
    seconds: float = 0.0

    def add(self, server: Server, bodies: list[Row], clients: int) -> "Tally":
        rest()
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            found = list(pool.map(lambda body: ask(server, body), bodies))
        self.seconds += time.perf_counter() - started
        self.first_tokens += [first for first, _ in found]
        self.tokens += sum(tokens for _, tokens in found)
        return self

    def speed(self) -> float:
        return self.tokens / self.seconds


def ask(server: Server, body: Row) -> tuple[float, int]:
    """Gives the time until the first text, and the reply's tokens."""
    started, first = time.perf_counter(), 0.0
    for chunk in server.stream(body | {"stream_options": {"include_usage": True}}):
        if not first and chunk["choices"] and chunk["choices"][0]["delta"].get("content"):
            first = time.perf_counter() - started
    return first, chunk["usage"]["completion_tokens"]


def bodies(questions: Iterator[str], count: int, layout: str, tokens: int) -> list[Row]:
    """No question is asked twice, so that only the template's start is ever in a cache."""
    texts = [layout.format(next(questions)) for _ in range(count)]
    return [asking(text, temperature=0, max_tokens=tokens) for text in texts]


def in_turns(
    own: Server, peer: Server, turns: list[list[Row]], clients: int, own_fields: Row
) -> tuple[Tally, Tally]:
    ours, theirs = Tally(), Tally()
    for turn, asked in enumerate(turns):
        sides = [(ours, own, [body | own_fields for body in asked]), (theirs, peer, asked)]
        for tally, server, sent in sides[:: -1 if turn % 2 else 1]:
            tally.add(server, sent, clients)
    return ours, theirs


def unscored(own: Server, peer: Server, questions: Iterator[str], rounds: int) -> None:
    print("| clients | first token | seconds | throughput | tokens a second |")
    print("| --: | --: | --: | --: | --: |")
    for clients in CLIENTS:
        turns = [bodies(questions, clients, LONG, 32) for _ in range(rounds * max(1, 4 // clients))]
        ours, theirs = in_turns(own, peer, turns, clients, UNSCORED)
        a, b = mean(ours.first_tokens), mean(theirs.first_tokens)
        c, d = ours.speed(), theirs.speed()
        print(f"| {clients} | {a / b:.2f} | {a:.2f} / {b:.2f} | {c / d:.2f} | {c:.1f} / {d:.1f} |")


def scored(own: Server, peer: Server, questions: Iterator[str], rounds: int) -> None:
    print("\n| scored replies | clients | tokens each | first token | throughput | a minute |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, layout, clients, in_a_turn in SCORED:
        turns = [bodies(questions, in_a_turn, layout, 48) for _ in range(2 * rounds)]
        ours, theirs = in_turns(own, peer, turns, clients, {})
        first, count = mean(ours.first_tokens) / mean(theirs.first_tokens), len(ours.first_tokens)
        a, b = 60 * count / ours.seconds, 60 * count / theirs.seconds
        start = f"| {name} | {clients} | {ours.tokens / count:.0f} | {first:.2f}"
        print(f"{start} | {a / b:.2f} | {a:.1f} / {b:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/server", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with triviaqa-part.jsonl")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--threads", default=str(os.cpu_count()))
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    lines = (options.data / "triviaqa-part.jsonl").read_bytes().splitlines()
    questions = (json.loads(line)["question"] for line in lines)
    file = subprocess.check_output([CLEANSE, "models", "pull", options.model], text=True).strip()
    common = ["-m", file, "-t", options.threads, "--parallel", str(max(CLIENTS))]
    peers_own = ["-c", "4096", "--kv-unified", "--cache-ram", "0", "--log-disable"]
    with (
        running(CLEANSE, "--quiet", "serve", "--until-settled", *common) as own,
        running("llama-server", *common, *peers_own) as peer,
    ):
        # A reply of several sentences loads a judge of its own.
        warming = bodies(questions, max(CLIENTS) - 1, SHORT, 4) + bodies(questions, 1, LONG, 96)
        for server in (own, peer):
            Tally().add(server, warming, max(CLIENTS))
        print("Each ratio is cleanse's figure over llama-server's.\n")
        unscored(own, peer, questions, options.rounds)
        scored(own, peer, questions, options.rounds)


if __name__ == "__main__":
    main()
