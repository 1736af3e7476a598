"""What every contender is given, and how they take turns."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

# The paper's sampling, which is also cleanse's default.
SAMPLES = 10
TEMPERATURE = 0.5
TOP_K = 5
TOP_P = 0.99
MAX_TOKENS = 256
STOP = "\n"


@dataclass
class Prompt:
    """The tokens are cleanse's own, so that every contender reads the same ones."""

    question: str
    tokens: list[int]


@dataclass
class Run:
    """One contender on one question set. Loading the models is not timed."""

    seconds: list[float] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    stages: dict[str, float] = field(default_factory=dict)
    peak_bytes: int = 0
    note: str = ""

    def add(self, seconds: float, answer: str, **stages: float) -> None:
        self.seconds.append(seconds)
        self.answers.append(answer.strip())
        for stage, spent in stages.items():
            self.stages[stage] = self.stages.get(stage, 0.0) + spent


Runs = dict[str, Run]
# It yields once it has loaded its models, and again after adding each question to the run.
Contender = Callable[[Run], Iterator[None]]


def rest() -> None:
    """LLVM's OpenMP, which conda-forge's programs use, keeps a core busy for 0.2 s after its work."""
    time.sleep(0.25)


def in_turns(contenders: dict[str, Contender]) -> Runs:
    """All answer a question before any gets the next, since a machine's speed drifts."""
    runs = {name: Run() for name in contenders}
    left = [contender(runs[name]) for name, contender in contenders.items()]
    while left:
        going_on = []
        for turns in left:
            rest()
            if next(turns, "ended") is None:
                going_on.append(turns)
        left = going_on[1:] + going_on[:1]
    return runs


def peak_bytes_at_end(process: subprocess.Popen[Any], may_fail: bool = False) -> int:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0 and not may_fail:
        sys.exit(f"error: {process.args!r} ended with {process.returncode}")
    # macOS counts bytes, and Linux kibibytes.
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
