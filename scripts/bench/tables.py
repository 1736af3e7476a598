"""The benchmark's results in Markdown."""

from collections.abc import Callable
from statistics import mean

from measure import Run

TITLES = {
    "own-greedy": "one greedy answer, cleanse's llama.cpp",
    "server-greedy": "one greedy answer, `llama-server`",
    "cleanse": "`eval`, Q4_K_M",
    "shipped": "`eval`, with the built-in calibration",
    "twenty": "`eval`, 20 samples",
    "f16": "`eval`, F16",
    "server": "11 answers, `llama-server`",
    "recipe": "the paper's recipe, transformers",
    "polygraph": "semantic entropy, lm-polygraph",
    "llama-cli": "`llama-cli`, a new process",
    "ask": "`ask`, a new process",
}
STAGES = ["prompt", "answers", "entailment"]

Runs = dict[str, Run]


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def runs(name: str, found: Runs) -> str:
    def row(key: str, run: Run) -> list[str]:
        count = len(run.seconds)
        title = TITLES[key] + (f" ({run.note})" if run.note else "")
        stages = [f"{run.stages[s] / count:.2f}" if s in run.stages else "" for s in STAGES]
        return [
            title,
            str(count),
            f"{mean(run.seconds):.2f}",
            *stages,
            f"{run.peak_bytes / 1e9:.2f}",
        ]

    header = [name, "questions", "seconds each", *STAGES, "peak GB"]
    return table(header, [row(key, run) for key, run in found.items()])


def ratio(found: Runs, slow: str, fast: str) -> float:
    """On the questions that both were given."""
    pairs = list(zip(found[slow].seconds, found[fast].seconds, strict=False))
    return sum(a for a, _ in pairs) / sum(b for _, b in pairs)


def ratios(results: dict[str, Runs], file_bytes: int) -> str:
    def row(title: str, figure: Callable[[Runs], float], digits: int = 2) -> list[str]:
        return [title, *(f"{figure(found):.{digits}f}" for found in results.values())]

    def of(title: str, slow: str, fast: str, digits: int = 2) -> list[str]:
        return row(title, lambda found: ratio(found, slow, fast), digits)

    def above_files(found: Runs) -> float:
        return (found["cleanse"].peak_bytes - file_bytes) / 1e6

    rows = [
        of("`eval` / `llama-server`'s greedy answer", "cleanse", "server-greedy"),
        of("`eval` / its own greedy answer", "cleanse", "own-greedy"),
        of("`llama-server`'s 11 answers / `eval`", "server", "cleanse"),
        of("the paper's recipe / `eval`", "recipe", "cleanse", 1),
        of("the paper's recipe / `eval` at F16", "recipe", "f16", 1),
        of("lm-polygraph / `eval`", "polygraph", "cleanse", 1),
        of("`ask` / `llama-cli`", "ask", "llama-cli"),
        of("20 samples / 10", "twenty", "cleanse"),
        of("with the built-in calibration / without", "shipped", "cleanse"),
        row("peak memory less the models' files, MB", above_files, 0),
    ]
    return table(["ratio of times", *results], rows)
