"""The benchmark's results in Markdown."""

from statistics import mean, median

from measure import Run, Runs

TITLES = {
    "own-greedy": "one greedy answer, cleanse's llama.cpp",
    "server-greedy": "one greedy answer, `llama-server`",
    "assess": "`ask --jsonl`",
    "eval": "`eval`",
    "settled": "`eval --until-settled`",
    "twenty": "`eval`, 20 samples",
    "f16": "`eval`, F16",
    "server": "11 answers, `llama-server`",
    "recipe": "the paper's recipe, transformers",
    "polygraph": "semantic entropy, lm-polygraph",
    "llama-cli": "`llama-cli`, a new process",
    "ask": "`ask`, a new process",
}
STAGES = ["prompt", "answers", "entailment"]
RATIOS = [
    ("`ask --jsonl` / `llama-server`'s greedy answer", "assess", "server-greedy"),
    ("`eval` / `llama-server`'s greedy answer", "eval", "server-greedy"),
    ("`eval` / its own greedy answer", "eval", "own-greedy"),
    ("`llama-server`'s 11 answers / `eval`", "server", "eval"),
    ("the paper's recipe / `eval`", "recipe", "eval"),
    ("lm-polygraph / `eval`", "polygraph", "eval"),
    ("`ask` / `llama-cli`", "ask", "llama-cli"),
    ("`--until-settled` / all 10 samples", "settled", "eval"),
    ("20 samples / 10", "twenty", "eval"),
    ("F16 / Q4_K_M", "f16", "eval"),
]


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def runs(name: str, matches: list[Runs]) -> str:
    def row(key: str, run: Run) -> list[str]:
        count = len(run.seconds)
        title = TITLES[key] + (f" ({run.note})" if run.note else "")
        stages = [f"{run.stages[s] / count:.2f}" if s in run.stages else "" for s in STAGES]
        memory = f"{run.peak_bytes / 1e9:.2f}"
        return [title, str(count), f"{mean(run.seconds):.2f}", *stages, memory]

    # Of `eval`'s runs, the first has the most questions.
    found = {key: run for match in reversed(matches) for key, run in match.items()}
    header = [name, "questions", "seconds each", *STAGES, "peak GB"]
    return table(header, [row(key, found[key]) for key in TITLES if key in found])


def ratio(match: Runs, slow: str, fast: str) -> str:
    figure = sum(match[slow].seconds) / sum(match[fast].seconds)
    return f"{figure:.{2 if figure < 10 else 1}f}"


def ratios(results: dict[str, list[Runs]]) -> str:
    matches = [match for of_one_set in results.values() for match in of_one_set]
    rows = [
        [title, *(ratio(match, slow, fast) for match in matches if {slow, fast} <= match.keys())]
        for title, slow, fast in RATIOS
    ]
    return table(["ratio of times", *results], [row for row in rows if row[1:]])


def reading(speeds: dict[str, dict[int, Runs]]) -> str:
    rows = [
        [
            quant,
            str(length),
            f"{length / mean(match['kernel'].seconds):.0f}",
            *(ratio(match, peer, "kernel") for peer in ("llama-bench", "plain")),
        ]
        for quant, by_length in speeds.items()
        for length, match in by_length.items()
    ]
    peers = ["over `llama-bench`'s", "over `own_kernel = false`"]
    return table(["reading a prompt", "tokens", "tokens a second", *peers], rows)


def tail(model: str, match: Runs) -> str:
    """A greedy answer counts only for as long as the median one takes."""
    scored, plain = match["eval"].seconds, match["own-greedy"].seconds
    net = [own - max(0.0, alone - median(plain)) for own, alone in zip(scored, plain, strict=True)]
    stages = [f"{match['eval'].stages[stage] / len(scored):.2f}" for stage in STAGES]
    slowest = [f"{max(times) / median(scored):.1f}" for times in (scored, net)]
    header = ["median seconds", *STAGES, "slowest / median", "without a long greedy answer"]
    return table(["TriviaQA", *header], [[model, f"{median(scored):.2f}", *stages, *slowest]])
