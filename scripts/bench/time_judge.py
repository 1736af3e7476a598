"""Time the judge of `check` in turns with transformers and plain ONNX Runtime, on the same pairs.

A pair is a sentence of one of RAGTruth's summaries, beside the 150 words of its source that share
most with it. Run nothing beside it.
"""

import argparse
import re
import time
from collections.abc import Callable
from pathlib import Path

# conda-forge's PyTorch needs a newer C++ library than ONNX Runtime would load.
import torch

# isort: split
import onnxruntime
import own
import tables
import transformers
from answerer import Answerer
from export_nli import export, registry_entry
from measure import rest

JUDGE = "deberta-v3-large-fever"
WORDS = 150
Pair = tuple[str, str]


def pairs(data: Path, count: int) -> list[Pair]:
    found = []
    for source, summary in list(own.summaries(data).items())[:count]:
        claim, words = re.split(r"(?<=\.)\s", summary)[-1], source.split()
        windows = (words[at : at + WORDS] for at in range(0, max(1, len(words) - WORDS), 10))
        found.append(
            (" ".join(max(windows, key=lambda some: len({*some} & {*claim.split()}))), claim)
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/judge", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with ragtruth-part.jsonl")
    parser.add_argument("out", type=Path, help="a folder for the exported model")
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    entry = registry_entry(JUDGE) or {}
    if not (options.out / "config.json").exists():
        options.out.mkdir(parents=True, exist_ok=True)
        export(entry["repo"], entry["revision"], options.out)

    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    source = {"pretrained_model_name_or_path": entry["repo"], "revision": entry["revision"]}
    tokenizer = transformers.AutoTokenizer.from_pretrained(**source)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        **source, dtype=torch.float32
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    # Its threads would otherwise go on spinning in the next one's turn.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(options.out / "model.onnx", settings)
    ours = Answerer(own.CLEANSE, "benchmark", "--pairs", "-t", str(options.threads))

    def entailment(logits: torch.Tensor) -> float:
        return float(logits[0].softmax(0)[model.config.label2id["entailment"]])

    def by_runtime(pair: Pair) -> float:
        inputs = tokenizer(*pair, return_tensors="np")
        feed = {given.name: inputs[given.name] for given in session.get_inputs()}
        return entailment(torch.tensor(session.run(None, feed)[0]))

    judges: dict[str, Callable[[Pair], float]] = {
        "cleanse": lambda pair: ours.ask({"passage": pair[0], "claim": pair[1]})[1]["probability"],
        "transformers": lambda pair: entailment(
            model(**tokenizer(*pair, return_tensors="pt")).logits
        ),
        "ONNX Runtime": by_runtime,
    }
    timed = pairs(options.data, options.pairs)
    seconds, distance = dict.fromkeys(judges, 0.0), dict.fromkeys(judges, 0.0)
    for judge in judges.values():
        judge(timed[0])
    for pair in timed:
        found = {}
        for name, judge in judges.items():
            rest()
            started = time.perf_counter()
            found[name] = judge(pair)
            seconds[name] += time.perf_counter() - started
        distance = {
            name: max(distance[name], abs(found[name] - found["transformers"])) for name in judges
        }
    ours.close()

    rows = [
        [
            name,
            f"{spent / len(timed):.2f}",
            f"{spent / seconds['cleanse']:.2f}",
            f"{distance[name]:.3f}",
        ]
        for name, spent in seconds.items()
    ]
    print(
        tables.table(
            ["", "seconds a pair", "ratio", "furthest from transformers' probability"], rows
        )
    )
    # Of the last layer, cleanse computes little.
    weights = 12 * model.config.hidden_size**2 * (model.config.num_hidden_layers - 1)
    tokens = sum(len(tokenizer(*pair)["input_ids"]) for pair in timed)
    rate = tokens * weights / seconds["cleanse"] / options.threads
    print(
        f"A pair has {tokens / len(timed):.0f} tokens. Each of cleanse's threads makes {rate / 1e9:.0f} billion products a second."
    )


if __name__ == "__main__":
    main()
