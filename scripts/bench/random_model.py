"""Checkpoints with the shapes of real models and random weights. They show speed and memory alone."""

import importlib.util
import json
import math
import os
import random
import shutil
import struct
import urllib.request
from pathlib import Path

WIDTH, INNER, BLOCKS, HEADS, SHARED_HEADS = 4096, 14336, 32, 32, 8
SHAPES = {
    "mistral-7b": {"model_type": "mistral", "vocab_size": 32_000, "rope_theta": 1e6},
    "llama-3.1-8b": {"model_type": "llama", "vocab_size": 128_256, "rope_theta": 5e5},
}
# SmolLM3 has Llama 3's vocabulary, and is not gated.
LLAMA_VOCABULARY = "HuggingFaceTB/SmolLM3-3B/resolve/main/tokenizer.json"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }} {% endfor %}[assistant]"
)
# A wider head favours some tokens, as a trained one does.
HEAD_SPREAD, SPREAD = 0.1, 0.02
# The weights repeat after this prime number of values.
PERIOD = 1_000_003


def tensors(vocabulary: int) -> dict[str, list[int]]:
    narrow = WIDTH * SHARED_HEADS // HEADS
    block = {
        "input_layernorm": [WIDTH],
        "post_attention_layernorm": [WIDTH],
        "self_attn.q_proj": [WIDTH, WIDTH],
        "self_attn.k_proj": [narrow, WIDTH],
        "self_attn.v_proj": [narrow, WIDTH],
        "self_attn.o_proj": [WIDTH, WIDTH],
        "mlp.gate_proj": [INNER, WIDTH],
        "mlp.up_proj": [INNER, WIDTH],
        "mlp.down_proj": [WIDTH, INNER],
    }
    blocks = {
        f"model.layers.{at}.{name}": shape for at in range(BLOCKS) for name, shape in block.items()
    }
    return {
        "model.embed_tokens": [vocabulary, WIDTH],
        "model.norm": [WIDTH],
        "lm_head": [vocabulary, WIDTH],
        **blocks,
    }


def write_weights(path: Path, shapes: dict[str, list[int]]) -> None:
    draw, header, end = random.Random(0), {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": [start, end]}
    usual, head = (
        struct.pack(f"<{PERIOD}e", *(draw.gauss(0, spread) for _ in range(PERIOD)))
        for spread in (SPREAD, HEAD_SPREAD)
    )
    with path.open("wb") as file:
        text = json.dumps(header).encode()
        file.write(struct.pack("<Q", len(text)) + text)
        for name, shape in shapes.items():
            count, start = math.prod(shape), draw.randrange(PERIOD)
            values = (head if name == "lm_head" else usual) * (count // PERIOD + 2)
            file.write(
                struct.pack("<e", 1) * count
                if len(shape) == 1
                else memoryview(values)[2 * start : 2 * (start + count)]
            )


def write(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    config = SHAPES[name] | {
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": BLOCKS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": SHARED_HEADS,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
    }
    if config["model_type"] == "mistral":
        spec = importlib.util.find_spec("mistral_common")
        assert spec and spec.origin
        shutil.copy(
            Path(spec.origin).parent / "data/tokenizer.model.v1", folder / "tokenizer.model"
        )
        ends = {"bos_token": "<s>", "eos_token": "</s>"}
    else:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        urllib.request.urlretrieve(f"{hub}/{LLAMA_VOCABULARY}", folder / "tokenizer.json")
        ends = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(ends | {"chat_template": TEMPLATE}))
    (folder / "config.json").write_text(json.dumps(config))
    write_weights(folder / "model.safetensors", tensors(int(str(config["vocab_size"]))))
