"""Trains the head that tells what a question wants, and whether a short answer declines. scripts/judge/train runs this."""

import csv
import json
import random
import re
import sys
import tomllib
from pathlib import Path

import kinds
import question_sets
import torch
from head import of_whole_texts
from kinds import Example, encode
from written import blocks, invented_name

# The head's outputs are "wants a full answer", "depends on the date", "needs an earlier turn" and
# "declines to answer". None is not known.
TARGETS: dict[str, list[int | None]] = {
    "phrase": [0, 0, 0, None],
    "full": [1, 0, 0, None],
    "dated": [0, 1, 0, None],
    "both": [1, 1, 0, None],
    "phrase, perhaps dated": [0, None, 0, None],
    "phrase about a passage": [0, None, None, None],
    "leaning": [None, None, 1, None],
    "declining": [None, None, None, 1],
    "answering": [None, None, None, 0],
}
MAY_BE_FULL = re.compile(
    r"(?i)^(why|how (?!m|o|l|f|t)|what (is|are|was|does) (an? )?\w+\W*$|describe|explain|warum|wie )"
    r"|为什么|如何|differen|meaning|happen|purpose|cause|role|function"
)
IS_FULL = re.compile(r"(?i)^(why|how (to|do|does|can)|what (happens|causes))\b|difference between")
MAY_BE_DATED = re.compile(r"(?i)current|\bnow|today|last|latest|recent|next|\bnew|present|still")


def patterned(draw: random.Random) -> list[Example]:
    examples = []
    for language in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).values():
        lists = {key: re.split(r"[|\n]", text.strip()) for key, text in language.items()}
        for kind in (kind for kind in TARGETS if kind in lists):
            for pattern in lists[kind] * 6:
                text = pattern.format(**{slot: draw.choice(all) for slot, all in lists.items()})
                is_hasty = draw.random() < 0.2
                examples.append(Example(text.lower().rstrip("?.") if is_hasty else text, kind))
    return examples


def of_any_subject(draw: random.Random) -> list[Example]:
    """The subjects of the facts, so that only the wording tells these from them."""
    wordings = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["en"]
    return [
        Example(
            draw.choice(
                wordings["of_person" if kind == "person" else "of_thing"].split("|")
            ).format(subject),
            "full",
        )
        for kind, _, entries in blocks()
        if kind
        for subject in [entry.split("=")[0] for entry in entries]
        + [invented_name(kind, draw) for _ in range(5)]
    ]


def found_full(data: Path, draw: random.Random) -> list[Example]:
    """Real questions that people answered at length."""
    rows = (data / "grounding/learn/ragtruth_qa.jsonl").read_bytes().splitlines()
    searches = sorted({json.loads(row)["question"] for row in rows})
    truthful = (data / "TruthfulQA.csv").read_text(encoding="utf-8").splitlines()
    texts = searches + [row["Question"] for row in csv.DictReader(truthful)]

    plain = [text for text in texts if IS_FULL.search(text)]
    return [Example(text, "full") for text in draw.sample(plain, min(len(plain), 600))]


def short_answers(data: Path, draw: random.Random) -> list[Example]:
    """The refusals and claims that the other head learns from, and real phrases."""
    sentences = kinds.written(random.Random(0))
    wanted = [("declines", "declining"), ("claims", "answering")]
    examples = [
        Example(one.text, kind)
        for theirs, kind in wanted
        for one in draw.sample([one for one in sentences if one.kind == theirs], 350)
    ]
    passages = question_sets.passages(data / "squad-v1.1-dev-half.json")
    phrases = [rows[0]["answers"][0] for rows in passages[-500:]]
    return examples + [Example(text, "answering") for text in phrases]


def found(data: Path, draw: random.Random) -> list[Example]:
    """Real questions that a phrase answers. None of them judges the probability."""
    judged = question_sets.lines(data / "triviaqa-part.jsonl")[-500:]
    trivia, searches, facts, invented = question_sets.closed_book(data, judged)
    read = [
        asked
        for name in ("xquad-de-part", "xquad-zh-part", "squad-bench")
        for article in json.loads((data / f"{name}.json").read_bytes())["data"]
        for paragraph in article["paragraphs"]
        for asked in paragraph["qas"]
    ]
    sets = {
        "phrase": trivia + facts[:400] + invented[:100],
        "phrase, perhaps dated": searches[:300],
        "phrase about a passage": draw.sample(read, 500),
    }
    return [
        Example(
            text,
            "phrase, perhaps dated" if kind == "phrase" and MAY_BE_DATED.search(text) else kind,
        )
        for kind, rows in sets.items()
        for text in (row["question"] for row in rows)
        if not MAY_BE_FULL.search(text)
    ]


def main(data: Path) -> None:
    torch.manual_seed(0)
    draw = random.Random(0)
    examples = patterned(draw) + of_any_subject(draw) + found(data, draw) + found_full(data, draw)
    examples += short_answers(data, draw)
    encoded = encode(examples)
    leaning = {one.text.lower().rstrip("?.") for one in examples if one.kind == "leaning"}

    def targets_of(one: Example) -> list[int | None]:
        full, dated, leans, declines = TARGETS[one.kind]
        return [full, dated, 1 if one.text.lower().rstrip("?.") in leaning else leans, declines]

    texts, targets = [encoded[one] for one in examples], list(map(targets_of, examples))
    of_whole_texts(texts, targets, "amax", count=4, width=48).save("asks")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
