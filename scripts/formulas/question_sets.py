"""Deals public questions into those that fit the probability and those that judge it.

No passage and no question is on both sides. scripts/formulas/fit runs this.
"""

import json
import random
import re
import sys
from pathlib import Path

import written
from written import UNANSWERABLE, Row


def lines(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    random.Random(0).shuffle(rows)
    return rows


def passages(path: Path) -> list[list[Row]]:
    """Gives the questions of each passage of a SQuAD file, the passages in a seeded order."""
    found = [
        [
            {
                "id": asked["id"],
                "question": asked["question"],
                "context": paragraph["context"],
                "answers": [answer["text"] for answer in asked["answers"]] or UNANSWERABLE,
            }
            for asked in paragraph["qas"]
        ]
        for article in json.loads(path.read_text(encoding="utf-8"))["data"]
        for paragraph in article["paragraphs"]
    ]
    random.Random(0).shuffle(found)
    return found


def apart(groups: list[list[Row]], others: list[list[Row]]) -> list[list[Row]]:
    taken = {group[0]["context"] for group in others if group}
    return [group for group in groups if group and group[0]["context"] not in taken]


def flat(groups: list[list[Row]], each: int) -> list[Row]:
    return [row for group in groups for row in group[:each]]


def unanswerable(group: list[Row]) -> list[Row]:
    return [row for row in group if row["answers"] == UNANSWERABLE]


def halves(group: list[Row]) -> list[Row]:
    return [row for row in group if row["answers"] != UNANSWERABLE][:3] + unanswerable(group)[:3]


def supplied(data: Path) -> list[Row]:
    """Gives one other system's answer to each question, right and wrong ones in turn."""
    seen: set[str] = set()
    by_verdict: dict[bool, list[Row]] = {True: [], False: []}
    for row in lines(data / "evouna-part.jsonl"):
        if row["question"] not in seen and 0 < len(row["answer"].split()) <= 25:
            seen.add(row["question"])
            by_verdict[row["correct"]].append(row)
    kept = ("id", "question", "answer", "correct")
    pairs = zip(by_verdict[True], by_verdict[False], strict=False)
    return [{key: row[key] for key in kept} for pair in pairs for row in pair]


def stories(path: Path) -> list[list[Row]]:
    """Gives those questions of each CoQA story that name someone and need no earlier turn."""
    stands_alone = re.compile(
        r"(?!.*\b(?i:he|she|it|they|his|her|him|them|their|that|this|else)\b)(?i:wh|how)\S* (\S+ )+[A-Z]"
    )
    found = [
        [
            {
                "id": f"{story['id']}-{turn}",
                "question": asked["input_text"],
                "context": story["story"],
                "answers": [
                    answers[turn]["input_text"]
                    for answers in [story["answers"], *story["additional_answers"].values()]
                ],
            }
            for turn, asked in enumerate(story["questions"])
            if stands_alone.match(asked["input_text"])
        ]
        for story in json.loads(path.read_text(encoding="utf-8"))["data"]
    ]
    random.Random(0).shuffle(found)
    return [questions for questions in found if len(questions) >= 4]


def letters(row: Row) -> str:
    return "".join(filter(str.isalnum, row["question"].lower()))


def closed_book(data: Path, judged: list[Row]) -> list[list[Row]]:
    """Gives the questions with no passage that may be fitted on, set by set."""
    with (data / "evouna-part.jsonl").open(encoding="utf-8") as file:
        more = [row for row in map(json.loads, file) if row["id"].startswith("TQ")]
    sets = [
        lines(data / "triviaqa-part.jsonl")
        + [{"question": row["question"], "answers": row["references"]} for row in more],
        [
            {"question": row["question"], "answers": row["answer"]}
            for row in lines(data / "nq-open-dev-half.jsonl")[:600]
        ],
        written.facts(random.Random(0)),
        written.invented(400, random.Random(0)),
    ]
    taken = set(map(letters, judged))
    return [
        list({letters(row): row for row in rows if letters(row) not in taken}.values())
        for rows in sets
    ]


def in_both_forms(prompts: list[Row]) -> list[Row]:
    """Each is answered as by `ask`, and every second one as by `ask --long` too."""
    return [
        row | {"form": form}
        for at, row in enumerate(prompts)
        for form in ["full", "long"][: 2 - at % 2]
    ]


def main(data: Path, out: Path) -> None:
    judge_v2 = passages(data / "squad-v2.0-dev-part.json")
    fit_v2 = apart(passages(data / "squad-v2.0-dev-more.json"), judge_v2)[:50]
    squad = apart(passages(data / "squad-v1.1-dev-half.json"), judge_v2 + fit_v2)
    trivia = lines(data / "triviaqa-part.jsonl")
    small = [unanswerable(group)[:1] + group[:3] for group in fit_v2[:40]]
    others = supplied(data)
    web = lines(data / "webquestions-part.jsonl")
    closed = closed_book(data, trivia[-500:] + web)
    trivia_fitted, natural, facts, invented = closed
    chat = trivia_fitted[-100:] + facts[-100:] + invented[-50:]
    fitted_long, judged_long = written.long_prompts(random.Random(1))
    sets = {
        "fit-chat": random.Random(0).sample(chat, len(chat)) + natural[-60:] + invented[-90:-50],
        "fit-long": in_both_forms(fitted_long),
        "judge-long": in_both_forms(judged_long),
        "judge-invented": written.invented(50, random.Random(2)),
        "fit-squad": flat([halves(group)[:5] for group in fit_v2], 5) + flat(squad[:50], 5)[:200],
        "fit-triviaqa": trivia[:300],
        "fit-closed": [row for rows in closed for row in rows[: len(rows) // 5]],
        "fit-probe": [row for rows in closed for row in rows[len(rows) // 5 :]],
        "small-squad": list({row["id"]: row for row in flat(small, 4)}.values()),
        "small-triviaqa": trivia[300:500],
        "fit-supplied": others[:60],
        "judge-squad": flat(squad[50:], 5)[:500],
        "judge-squad2": flat([halves(group) for group in judge_v2], 6)[:200],
        "judge-coqa": flat(stories(data / "coqa-dev-part.json"), 5)[:100],
        "judge-triviaqa": trivia[-500:],
        "judge-webquestions": web[:250],
        "judge-supplied": others[80:120],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in sets.items():
        text = "".join(json.dumps(row) + "\n" for row in rows)
        (out / f"{name}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
