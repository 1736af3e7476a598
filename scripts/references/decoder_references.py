"""Print what transformers computes for a tiny random model of each convertible architecture.

    target/tools/export/bin/python scripts/references/decoder_references.py > tests/references/decoders.jsonl

A line holds a checkpoint but for its weights, which follow from their names by a rule that
tests/product/support/tiny.rs repeats.
"""

import hashlib
import json
import math
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

QUESTION = (
    "The McAllister ferry's 12345 trips, 1998/2004:\n\n  where's its home port?\nZürich? 東京?"
)
SAMPLE = "Old McAllister's quay, since 1998"
# The pre-tokenizers disagree on capitals inside a word, and on digits.
DISPUTED = ["cA", "12"]
LAYER = 4
BOS, EOS, TURN = "<s>", "</s>", "<|turn|>"

ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA_3 = ENDINGS + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
QWEN_2 = ENDINGS + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES
)

SIZES = {
    "vocab_size": 352,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 5,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-5,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": None,
}
# The original context is so short that the prompt meets all three bands of frequencies.
SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# Each has a name, its own part of config.json, its way to split text, and whether it has a BOS.
CASES: list[tuple[str, dict[str, Any], str, bool]] = [
    ("llama-biases", {"model_type": "llama", "attention_bias": True}, LLAMA_3, True),
    (
        "llama-3",
        {"model_type": "llama", "rope_theta": 500.0, "rope_scaling": SCALING},
        LLAMA_3,
        True,
    ),
    (
        "mistral",
        {
            "model_type": "mistral",
            "head_dim": 32,
            "rope_parameters": {"rope_type": "default", "rope_theta": 100.0},
        },
        TEKKEN,
        True,
    ),
    ("qwen-2", {"model_type": "qwen2", "tie_word_embeddings": True}, QWEN_2, False),
    ("qwen-3", {"model_type": "qwen3", "rope_theta": 1e6}, QWEN_2, False),
    ("smollm-3", {"model_type": "smollm3"}, LLAMA_3, False),
]


def weights(name: str, shape: list[int]) -> torch.Tensor:
    count = math.prod(shape)
    blocks = (hashlib.sha256(f"{name} {i}".encode()).digest() for i in range(count // 32 + 1))
    values = (torch.tensor(list(b"".join(blocks)[:count])) - 128) / 512
    return (values + name.endswith("norm.weight")).reshape(shape)


def tokenizer(pattern: str, has_bos: bool) -> Tokenizer:
    """Its merges are learnt on unsplit text, so a wrong pre-tokenizer gives other tokens."""
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    made = Tokenizer(models.BPE(ignore_merges=pattern != QWEN_2))
    made.pre_tokenizer = to_bytes
    trainer = trainers.BpeTrainer(
        vocab_size=340,
        max_token_length=4,
        special_tokens=[BOS, EOS, TURN],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    made.train_from_iterator([QUESTION, SAMPLE] + DISPUTED * 9, trainer)
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    made.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    if has_bos:
        made.post_processor = processors.TemplateProcessing(f"{BOS} $A", special_tokens=[(BOS, 0)])
    return made


def case(name: str, own: dict[str, Any], pattern: str, has_bos: bool) -> dict[str, Any]:
    config = SIZES | own
    # transformers changes the tables that it is given.
    settings = AutoConfig.for_model(**json.loads(json.dumps(config)))
    model = AutoModelForCausalLM.from_config(settings, dtype=torch.float32).eval()
    shapes = {key: list(tensor.shape) for key, tensor in model.named_parameters()}
    for key, tensor in model.named_parameters():
        tensor.copy_(weights(key, shapes[key]))

    splitter = tokenizer(pattern, has_bos)
    tokenizer_config = {
        "bos_token": BOS if has_bos else None,
        "eos_token": EOS,
        "chat_template": "{{ bos_token }}" * has_bos + TURN + "{{ messages[-1].content }}" + TURN,
    }
    text = PreTrainedTokenizerFast(tokenizer_object=splitter, **tokenizer_config)
    prompt = text.apply_chat_template([{"role": "user", "content": QUESTION}])["input_ids"]
    tokens = text.encode(SAMPLE, add_special_tokens=False)
    output = model(torch.tensor([prompt + tokens]), output_hidden_states=True)
    logprobs = output.logits[0, len(prompt) - 1 : -1].log_softmax(-1)[range(len(tokens)), tokens]
    return {
        "name": name,
        "config": config,
        "tokenizer": json.loads(splitter.to_str()),
        "tokenizer_config": tokenizer_config,
        "shapes": shapes,
        "layer": LAYER,
        "line": {"question": QUESTION, "samples": [SAMPLE]},
        "prompt_tokens": prompt,
        "tokens": tokens,
        "logprobs": [round(x, 4) for x in logprobs.tolist()],
        "vector": [round(x, 4) for x in output.hidden_states[LAYER][0, -1].tolist()],
    }


if __name__ == "__main__":
    splits = [tokenizer(pattern, False).encode(QUESTION) for pattern in (LLAMA_3, QWEN_2, TEKKEN)]
    assert len({tuple(split.ids) for split in splits}) == 3, "the question must tell them apart"
    with torch.no_grad():
        for row in CASES:
            print(json.dumps(case(*row), ensure_ascii=False, separators=(",", ":")))
