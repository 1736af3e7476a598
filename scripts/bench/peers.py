"""The two contenders on PyTorch: peers.py THREADS. Each line on stdin names one, with a prompt."""

import json
import sys
import time
import timeit
from dataclasses import asdict
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from measure import MAX_TOKENS, SAMPLES, STOP, TEMPERATURE, TOP_K, TOP_P, Prompt, Run

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NLI = "cross-encoder/nli-deberta-v3-base"
SAMPLING = {"temperature": TEMPERATURE, "top_k": TOP_K, "top_p": TOP_P}


class Models:
    def __init__(self) -> None:
        self.dtype = min(torch.float32, torch.bfloat16, key=seconds_for_a_layer)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self.llm = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=self.dtype)
        self.nli_tokenizer = transformers.AutoTokenizer.from_pretrained(NLI)
        self.nli = transformers.AutoModelForSequenceClassification.from_pretrained(NLI)
        # The weights are mapped, and the first pass would be timed for reading them.
        self.llm(torch.tensor([[1]]))


def seconds_for_a_layer(dtype: torch.dtype) -> float:
    rows, weights = torch.ones(256, 2048, dtype=dtype), torch.ones(8192, 2048, dtype=dtype)
    return min(timeit.repeat(lambda: torch.nn.functional.linear(rows, weights), number=1))


def recipe(models: Models, prompt: Prompt, run: Run) -> None:
    """The paper's method: a greedy answer, ten samples in one batch, clusters and the score."""
    started = time.perf_counter()
    answer = generate(models, prompt, do_sample=False)[0][0]
    drawn = generate(models, prompt, do_sample=True, num_return_sequences=SAMPLES, **SAMPLING)
    samples = [(text, vector) for text, vector in drawn if text]
    generated = time.perf_counter()
    clusters = cluster(models, prompt.question, [text for text, _ in samples])
    inside = total = 0.0
    for a, b in combinations(range(len(samples)), 2):
        cosine = max(0.0, torch.cosine_similarity(samples[a][1], samples[b][1], dim=0).item())
        total += cosine
        inside += cosine * (clusters[a] == clusters[b])
    ended = time.perf_counter()
    print(f"{answer!r}: Cleanse {inside / total if total else None}", file=sys.stderr)
    run.add(ended - started, answer, answers=generated - started, entailment=ended - generated)


def generate(models: Models, prompt: Prompt, **settings: Any) -> list[tuple[str, torch.Tensor]]:
    """Each answer, with the middle layer's output at its last token."""
    tokens = torch.tensor([prompt.tokens])
    output = models.llm.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        max_new_tokens=MAX_TOKENS,
        stopping_criteria=[ends_a_line(models)],
        output_hidden_states=True,
        return_dict_in_generate=True,
        **settings,
    )
    middle = (models.llm.config.num_hidden_layers + 1) // 2
    answers = []
    for row, drawn in enumerate(output.sequences[:, len(prompt.tokens) :].tolist()):
        is_stop = [t == models.tokenizer.eos_token_id or has_stop(models, t) for t in drawn]
        length = is_stop.index(True) if any(is_stop) else len(drawn) - 1
        vector = output.hidden_states[length][middle][row, -1].float()
        answers.append((models.tokenizer.decode(drawn[:length]).strip(), vector))
    return answers


def has_stop(models: Models, token: int) -> bool:
    return STOP in models.tokenizer.decode([token])


def ends_a_line(models: Models) -> Any:
    return lambda tokens, _: torch.tensor([has_stop(models, t) for t in tokens[:, -1].tolist()])


def cluster(models: Models, question: str, texts: list[str]) -> list[int]:
    def entails(premise: str, hypothesis: str) -> bool:
        pair = f"{question} {premise}", f"{question} {hypothesis}"
        logits = models.nli(**models.nli_tokenizer(*pair, return_tensors="pt")).logits
        return bool(logits.argmax() == models.nli.config.label2id["entailment"])

    firsts: list[str] = []
    found = {}
    for text in dict.fromkeys(texts):
        same = (
            n for n, first in enumerate(firsts) if entails(text, first) and entails(first, text)
        )
        found[text] = next(same, len(firsts))
        if found[text] == len(firsts):
            firsts.append(text)
    return [found[text] for text in texts]


def polygraph(models: Models, prompt: Prompt, run: Run) -> None:
    """The calculators that semantic entropy depends on, and the greedy answer that it judges."""
    from lm_polygraph import stat_calculators as calculators
    from lm_polygraph.estimators import SemanticEntropy
    from lm_polygraph.utils.generation_parameters import GenerationParameters
    from lm_polygraph.utils.model import WhiteboxModel

    parameters = GenerationParameters(stop_strings=[STOP], **SAMPLING)
    model = WhiteboxModel(models.llm, models.tokenizer, MODEL, generation_parameters=parameters)
    # It knows the labels only in capitals.
    labels = models.nli.config.label2id
    labels.update({name.upper(): number for name, number in labels.items()})
    nli = SimpleNamespace(
        deberta=models.nli, deberta_tokenizer=models.nli_tokenizer, batch_size=10, device="cpu"
    )
    texts = [models.tokenizer.decode(prompt.tokens)]
    stats: dict[str, Any] = {"input_texts": texts}

    def seconds_of(*steps: Any) -> float:
        started = time.perf_counter()
        for step in steps:
            stats.update(step(stats, texts, model, MAX_TOKENS))
        return time.perf_counter() - started

    answers = seconds_of(
        calculators.GreedyProbsCalculator(output_attentions=False),
        calculators.SamplingGenerationCalculator(SAMPLES),
    )
    entailment = seconds_of(
        calculators.SemanticMatrixCalculator(nli), calculators.SemanticClassesCalculator()
    )
    answer = stats["greedy_texts"][0]
    print(f"{answer!r}: semantic entropy {SemanticEntropy()(stats)[0]}", file=sys.stderr)
    run.add(answers + entailment, answer, answers=answers, entailment=entailment)


def main() -> None:
    # Only the replies may go to stdout.
    replies, sys.stdout = sys.stdout, sys.stderr
    torch.set_num_threads(int(sys.argv[1]))
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    models = Models()
    for line in map(json.loads, sys.stdin):
        run = Run(note=str(models.dtype).removeprefix("torch."))
        if line:
            assess = {"recipe": recipe, "polygraph": polygraph}[line["name"]]
            assess(models, Prompt(**line["prompt"]), run)
        print(json.dumps(asdict(run)), file=replies, flush=True)


if __name__ == "__main__":
    main()
