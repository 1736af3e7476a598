"""Compute the expected values in tests/references with other people's code, in float32.

Each line of those files holds a case's inputs and its expected values. The inputs are kept and
the values are computed again, so a new case is a new line that holds only its inputs.
"""

import argparse
import functools
import itertools
import json
import statistics
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import scipy.stats
import sklearn.metrics
import torch
import transformers
from rouge_score.rouge_scorer import RougeScorer

ROOT = Path(__file__).resolve().parents[2]
REGISTRY = tomllib.loads((ROOT / "models.toml").read_text(encoding="utf-8"))

Case = dict[str, Any]


@functools.cache
def load(name: str) -> tuple[Any, Any]:
    """Give the tokenizer and the model of a registry entry, at its pinned revision."""
    if name in REGISTRY["models"]:
        entry, kind = REGISTRY["models"][name], transformers.AutoModelForCausalLM
    elif name in REGISTRY["readers"]:
        entry, kind = REGISTRY["readers"][name], transformers.AutoModelForQuestionAnswering
    else:
        entry, kind = REGISTRY["nli_models"][name], transformers.AutoModelForSequenceClassification
    repo, revision = entry["repo"], entry["revision"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(repo, revision=revision)
    return tokenizer, kind.from_pretrained(repo, revision=revision, dtype=torch.float32).eval()


def rounded(values: Any, digits: int) -> list[float]:
    return [round(value, digits) for value in values.tolist()]


def rouge_l(reference: str, answer: str) -> float:
    scorer = RougeScorer(["rougeL"], use_stemmer=True)
    return float(scorer.score(reference, answer)["rougeL"].fmeasure)


def classify(name: str, premise: str, hypothesis: str) -> tuple[list[int], Any]:
    tokenizer, model = load(name)
    inputs = tokenizer(premise, hypothesis, return_tensors="pt")
    return inputs["input_ids"][0].tolist(), model(**inputs).logits[0]


def entails(question: str, premise: str, hypothesis: str) -> bool:
    name = "nli-deberta-v3-base"
    _, logits = classify(name, f"{question} {premise}", f"{question} {hypothesis}")
    return bool(load(name)[1].config.id2label[int(logits.argmax())] == "entailment")


def cluster(question: str, samples: list[str]) -> list[int]:
    """Put each sample in the first cluster whose first member it entails and is entailed by."""
    firsts: list[str] = []
    clusters = []
    for sample in samples:
        for first in firsts:
            both_ways = itertools.permutations([sample, first])
            if sample == first or all(entails(question, a, b) for a, b in both_ways):
                break
        else:
            first = sample
            firsts.append(sample)
        clusters.append(firsts.index(first))
    return clusters


def read_answer(prompt: str, text: str) -> Case:
    tokenizer, model = load("smollm2-135m")
    start, tokens = len(tokenizer.encode(prompt)), tokenizer.encode(f"{prompt} {text}")
    outputs = model(torch.tensor([tokens]), output_hidden_states=True)
    logprobs = outputs.logits[0, start - 1 : -1].log_softmax(-1)
    middle = (model.config.num_hidden_layers + 1) // 2
    return {
        "tokens": tokens[start:],
        "logprobs": rounded(logprobs[range(len(logprobs)), tokens[start:]], 4),
        "vector": rounded(outputs.hidden_states[middle][0, -1], 2),
    }


def whole_method(case: Case) -> Case:
    question, samples = case["question"], case["samples"]
    prompt = f"{case.get('context', '')} Q: {question} A:".lstrip()
    answers = {text: read_answer(prompt, text) for text in dict.fromkeys(samples)}
    clusters = cluster(question, samples)
    vectors = [torch.tensor(answers[text]["vector"]) for text in samples]
    pairs = list(itertools.combinations(range(len(samples)), 2))
    cosines = {(i, j): float(torch.cosine_similarity(vectors[i], vectors[j], 0)) for i, j in pairs}
    inside = sum(cosines[i, j] for i, j in pairs if clusters[i] == clusters[j])
    scores = {
        "cleanse": inside / sum(cosines.values()),
        "cosine": statistics.mean(cosines.values()),
        "lexical": statistics.mean(rouge_l(samples[i], samples[j]) for i, j in pairs),
    }
    return {
        "expected": {
            "prompt_tokens": load("smollm2-135m")[0].encode(prompt),
            "clusters": clusters,
            "scores": {name: round(score, 5) for name, score in scores.items()},
            "answers": answers,
        }
    }


def entailment(family: str, sizes: list[str], case: Case) -> Case:
    """The sizes of one family share their tokenizer."""
    values: Case = {}
    for size in sizes:
        values["tokens"], logits = classify(f"{family}-{size}", case["premise"], case["hypothesis"])
        values[size] = rounded(logits, 4)
    return values


def likeliest_span(case: Case) -> Case:
    """Give the span of the passage with the best odds against the first token, and those odds."""
    tokenizer, model = load("tinyroberta-squad2")
    inputs = tokenizer(case["question"], case["passage"], return_tensors="pt")
    outputs = model(**inputs)
    odds = outputs.start_logits[0, :, None] + outputs.end_logits[0, None, :]
    own = [at for at, side in enumerate(inputs.sequence_ids()) if side == 1]
    first, last = max(itertools.combinations_with_replacement(own, 2), key=lambda span: odds[span])
    span = case["passage"][inputs.token_to_chars(first).start : inputs.token_to_chars(last).end]
    return {"span": span, "log_odds": round(float(odds[first, last] - odds[0, 0]), 4)}


def ranking(case: Case) -> Case:
    confidence, correct, rouge = case["confidence"], case["correct"], case["rouge"]
    return {
        "auroc": sklearn.metrics.roc_auc_score(correct, confidence),
        "average_precision": sklearn.metrics.average_precision_score(correct, confidence),
        "pearson": scipy.stats.pearsonr(confidence, rouge).statistic,
        "spearman": scipy.stats.spearmanr(confidence, rouge).statistic,
    }


FILES: dict[str, Callable[[Case], Case]] = {
    "cleanse-smollm2-135m": whole_method,
    "nli-deberta-v3": functools.partial(entailment, "nli-deberta-v3", ["base", "small"]),
    "mdeberta-v3": functools.partial(entailment, "mdeberta-v3", ["base"]),
    "tinyroberta-squad2": likeliest_span,
    "rouge-l": lambda case: {"f1": round(rouge_l(case["reference"], case["answer"]), 8)},
    "statistics": ranking,
}


def main() -> None:
    argparse.ArgumentParser(prog="scripts/references/make", description=__doc__).parse_args()
    torch.set_grad_enabled(False)
    for name, compute in FILES.items():
        path = ROOT / "tests" / "references" / f"{name}.jsonl"
        cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        lines = [json.dumps(case | compute(case), ensure_ascii=False) + "\n" for case in cases]
        path.write_text("".join(lines), encoding="utf-8")
        print(path)


if __name__ == "__main__":
    main()
