"""Time what `serve --upstream` adds to a stream, and soak it with failures. The upstream is a mock."""

import argparse
import json
import random
import socket
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from served import CHAT, CLEANSE, Row, Server, asking, running
from soak_server import soak

STREAMS = 64
KINDS = {"whole": 30, "stream": 30, "checked": 1, "busy": 10, "cut": 10, "drop": 9, "leaves": 10}
together = threading.Barrier(STREAMS, timeout=60)


class Mock(BaseHTTPRequestHandler):
    """A request's `model` says what is to happen to it, and its reply repeats its message."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kind, text = body["model"], body["messages"][0]["content"]
        self.close_connection = True
        if kind == "drop":
            return
        self.send_response(429 if kind == "busy" else 200)
        self.send_header("Connection", "close")
        self.send_header("Content-Type", "text/event-stream" if "stream" in body else "text/json")
        self.end_headers()
        if "stream" not in body:
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            whole = {"error": {"message": text}} if kind == "busy" else {"choices": [choice]}
            self.wfile.write(json.dumps(whole).encode())
            return
        self.send_chunk({"delta": {"content": text}, "finish_reason": None})
        if kind == "together":
            together.wait()
        if kind == "leaves":
            self.rfile.read()
        elif kind != "cut":
            self.send_chunk({"delta": {}, "finish_reason": "stop"})

    def send_chunk(self, choice: Row) -> None:
        with suppress(OSError):
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def first_token_ms(server: Server) -> float:
    started = time.perf_counter()
    chunks = server.stream(asking("Hi", model="stream"))
    next(chunks)
    taken = time.perf_counter() - started
    list(chunks)
    return 1000 * taken


def send(server: Server, number: int, kind: str) -> str:
    """It fails unless the request gets its own reply, or the error that is due."""
    text = f"Ticket {number} is open."
    body = asking(text, model=kind, cleanse={"context": text} if kind == "checked" else {})
    if kind in ("whole", "checked"):
        found = server.post(CHAT, body)["cleanse"]
        assert found["answer"]["text"] == text and bool(found["probability"]) == (kind == "checked")
    elif kind in ("busy", "drop"):
        with server.request(CHAT, json.dumps(body).encode()) as response:
            assert (
                response.status == (429 if kind == "busy" else 502) and json.load(response)["error"]
            )
    elif kind == "leaves":
        assert next(server.stream(body))["choices"][0]["delta"]["content"] == text
    else:
        first, last = server.stream(body)
        assert first["choices"][0]["delta"]["content"] == text
        assert "error" in last if kind == "cut" else last["cleanse"]["answer"]["text"] == text
    return kind


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/server --relay", description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    options, flags = parser.parse_known_args()
    ThreadingHTTPServer.request_queue_size = socket.SOMAXCONN
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    direct, url = Server(mock.server_port, 0), f"http://127.0.0.1:{mock.server_port}/v1"
    serve = [CLEANSE, "-q", "serve", "--upstream", url, "--fast", *flags]
    with running(*serve) as relay, ThreadPoolExecutor(STREAMS) as pool:
        added = [first_token_ms(relay) - first_token_ms(direct) for _ in range(300)]
        middle, high = statistics.median(added), statistics.quantiles(added, n=20)[-1]
        print(f"Added to the first token: {middle:.1f} ms, and {high:.1f} ms in 1 of 20")
        held = list(pool.map(lambda number: send(relay, number, "together"), range(STREAMS)))
        print(f"Streams held at once: {len(held)}")
        kinds = random.Random(0).choices(list(KINDS), list(KINDS.values()), k=options.requests)
        metrics = soak(relay, pool, options.requests, lambda at: send(relay, at, kinds[at]), rest=1)
    if "cleanse_requests_relaying 0" not in metrics:
        sys.exit("error: the server still relays for a client that has left")


if __name__ == "__main__":
    main()
