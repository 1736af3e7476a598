"""A server on loopback, and requests to it."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from typing import Any

CLEANSE = os.environ.get("CLEANSE", "cleanse")
CHAT = "/v1/chat/completions"
Row = dict[str, Any]


@dataclass
class Server:
    port: int
    pid: int

    @contextmanager
    def request(self, path: str, body: bytes | None = None) -> Iterator[HTTPResponse]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=1800)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("GET" if body is None else "POST", path, body, headers)
            with connection.getresponse() as response:
                yield response

    def post(self, path: str, body: Row) -> Row:
        with self.request(path, json.dumps(body).encode()) as response:
            assert response.status == 200, response.read()
            reply: Row = json.load(response)
        return reply

    def stream(self, body: Row) -> Iterator[Row]:
        with self.request(CHAT, json.dumps(body | {"stream": True}).encode()) as response:
            assert response.status == 200, response.read()
            yield from (json.loads(line[6:]) for line in response if line.startswith(b"data: {"))

    def is_ready(self) -> bool:
        try:
            with self.request("/health") as response:
                return response.status == 200
        except OSError:
            return False


@contextmanager
def running(*command: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as process:
        try:
            server = Server(port, process.pid)
            while not server.is_ready():
                if process.poll() is not None:
                    sys.exit(f"error: this did not start: {' '.join(command)}")
                time.sleep(0.2)
            yield server
        finally:
            process.terminate()


def asking(text: str, **more: object) -> Row:
    return {"messages": [{"role": "user", "content": text}], **more}
