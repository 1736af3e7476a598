"""Export a sequence classifier from transformers to a folder that `cleanse --nli` loads."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

# The lengths differ, since the graph is traced on the first pair and must hold for the others.
PAIRS = [
    ("What is the capital of Norway? Oslo", "What is the capital of Norway? It is Oslo"),
    ("A dog runs", "A cat sleeps"),
    ("The ferry leaves the old harbour at dawn. " * 20, "A boat departs in the morning"),
]
TOLERANCE = 0.01


def registry_entry(name: str) -> dict[str, Any] | None:
    listing = subprocess.check_output([os.environ["CLEANSE"], "models", "list", "--json"])
    entries: list[dict[str, Any]] = [json.loads(line) for line in listing.splitlines()]
    return next((e for e in entries if e["kind"] == "entailment" and e["name"] == name), None)


def export(source: str, revision: str | None, folder: Path) -> None:
    # These are imported here, so that a model which is already exported costs no time. PyTorch is
    # first, since conda-forge's build needs a newer C++ library than ONNX Runtime would load.
    import torch

    # isort: split
    import onnxruntime
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=revision)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        source, revision=revision, attn_implementation="eager", dtype=torch.float32
    ).eval()
    model.config.use_cache = False
    encoded = [dict(tokenizer(*pair, return_tensors="pt")) for pair in PAIRS]
    names = list(encoded[0])

    class Logits(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(names, inputs, strict=True))).logits

    graph = folder / "model.onnx"
    # The tracer warns of every Python branch. The check below is what shows that they hold.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Logits().eval(),
            tuple(encoded[0].values()),
            graph,
            input_names=names,
            output_names=["logits"],
            dynamic_axes={name: {1: "length"} for name in names},
            opset_version=17,
            dynamo=False,
        )
        expected = [model(**inputs).logits.numpy() for inputs in encoded]
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    model.config.to_json_file(folder / "config.json", use_diff=False)

    session = onnxruntime.InferenceSession(graph)
    for inputs, logits in zip(encoded, expected, strict=True):
        feed = {given.name: inputs[given.name].numpy() for given in session.get_inputs()}
        error = float(abs(session.run(None, feed)[0] - logits).max())
        if not error <= TOLERANCE:
            sys.exit(f"error: the exported logits differ from transformers' by {error:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/export-nli", description=__doc__)
    parser.add_argument("model", help="a name in `cleanse models list`, OWNER/REPO or a folder")
    parser.add_argument("--out", type=Path, help="a new folder; not needed for a listed name")
    options = parser.parse_args()

    entry = registry_entry(options.model)
    if entry is None and options.out is None:
        parser.error(f"{options.model} is not in the registry, so it needs --out FOLDER")
    entry = entry or {"repo": options.model.removeprefix("hf.co/"), "revision": None}
    target: Path = options.out or Path(entry["path"])
    if not (target / "model.onnx").exists():
        if target.exists() and any(target.iterdir()):
            parser.error(f"{target} holds other files; give --out a new folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        # The folder appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch) / "draft"
            draft.mkdir()
            try:
                export(entry["repo"], entry["revision"], draft)
            except OSError as error:
                sys.exit(f"error: cannot export {options.model}: {error}")
            draft.replace(target)
    print(target)


if __name__ == "__main__":
    main()
