"""Runs a command at a terminal, types each line of a file at its prompt, and prints the screen."""

import os
import pty
import sys
from pathlib import Path

keys, command = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    os.execvpe("sh", ["sh", "-c", command], os.environ | {"TERM": "xterm"})
screen = b""
for number, line in enumerate([*Path(keys).read_bytes().split(b"\n"), b"\x04"], 1):
    # The editor turns bracketed paste on for each line that it reads.
    while screen.count(b"\x1b[?2004h") < number:
        screen += os.read(terminal, 4096)
    os.write(terminal, line + b"\r")
sys.stdout.buffer.write(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
