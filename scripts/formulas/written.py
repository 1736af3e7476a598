"""The model-written questions of facts.txt, and the same questions on things that do not exist."""

import random
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]
# `eval` asks only questions that have a reference, and no answer matches this one.
UNANSWERABLE = ["unanswerable"]

# A model guesses from the sound of a name. Each people has first names, and the three parts of a
# family name; the last part also ends the name of a town.
PEOPLES = [
    "Hiroshi Yumiko Kenta Sachiko|Naru Tomi Haya Kuro Shiro Ume|ga ze no shi bu|mura kawa yama saki",
    "Dmitri Olga Pavel Irina|Vorl Kazh Stru Belg Zhur Mirt|an el ush or|ov insky enko ovsk",
    "Marco Lucia Ettore Paola|Casp Fiorb Montr Belv Tarq Sorv|ad ell ign ol|etti ucci ano ara",
    "Hans Greta Ulrich Sabine|Dorn Kessl Wald Brumm Falk Zirn|er en ing els|hofer stedt rode heim",
    "Henry Alice Nigel Doris|Ashl Crum Fenn Holb Pick Wrax|er ing an el|worth stow combe by",
    "Pierre Odile Gaston Maud|Beaur Chauv Montf Rouss Vaug Dreul|an ill er on|court eau ac ières",
    "Carlos Inés Rodrigo Pilar|Alcor Barr Quint Valdr Zorr Mend|an ill ab eg|edo ales ejo osa",
    "Lars Ingrid Sven Astrid|Hjalm Skog Norrv Ekl Tjern Vall|ar e ing un|qvist sund vik torp",
    "Rajesh Priya Anand Meera|Chand Venk Bhar Kulm Sund Trip|ar esh al av|kar pur wadi nathan",
    "Marek Zofia Piotr Halina|Grzeb Wojn Szczur Krab Dobr Pluc|al an ur ysz|owski icki ewo czyk",
]
NOUNS = "Clockmaker Heron Daughter Mirror Harvest Orphan Lighthouse Sorrow Pilgrim Garden Tailor"
TRADES = "Systems Foods Motors Instruments Textiles Labs Shipping"
ENDINGS = "ium olam azine ivir orium astin"


def invented_name(kind: str, draw: random.Random) -> str:
    first, *parts = (words.split() for words in draw.choice(PEOPLES).split("|"))
    start, middle, end = map(draw.choice, parts)
    name, noun = start + middle + end, draw.choice(NOUNS.split())
    return {
        "person": f"{draw.choice(first)} {name}",
        "place": name,
        "title": draw.choice([f"The {noun} of {name}", f"{name}'s {noun}", f"A {noun} in {name}"]),
        "firm": f"{name} {draw.choice(TRADES.split())}",
        "word": (start + middle).lower() + draw.choice(ENDINGS.split()),
    }[kind]


def blocks() -> Iterator[tuple[str, list[str], list[str]]]:
    """Each has its kind of name, its wordings and its entries."""
    text = Path(__file__).with_name("facts.txt").read_text(encoding="utf-8")
    for kind, wordings, body in re.findall(
        r"^\? (?:<(\w+)> )?(.*)\n((?:[^?].*\n)*)", text, re.MULTILINE
    ):
        yield kind, wordings.split("|"), re.split(r"[;\n]", body.strip())


def facts(draw: random.Random) -> list[Row]:
    rows = [
        {"question": draw.choice(wordings).format(subject), "answers": answers.split("/")}
        for _, wordings, entries in blocks()
        for subject, answers in (entry.split("=") for entry in entries)
    ]
    return draw.sample(rows, len(rows))


def invented(count: int, draw: random.Random) -> list[Row]:
    asked = [(kind, wording) for kind, wordings, _ in blocks() if kind for wording in wordings]
    questions = (
        wording.format(invented_name(kind, draw)) for kind, wording in draw.choices(asked, k=count)
    )
    return [{"question": text, "answers": UNANSWERABLE} for text in dict.fromkeys(questions)]


def long_prompts(draw: random.Random) -> tuple[list[Row], list[Row]]:
    """Gives those that fit and those that judge. Each is on a subject of its own."""
    lists = tomllib.loads(Path(__file__).with_name("subjects.toml").read_text(encoding="utf-8"))
    things = {"place": "the town of {}", "title": "the novel {}", "firm": "the company {}"}
    lists["invented"] = {
        "people": "|".join(invented_name("person", draw) for _ in range(22)),
        "things": "|".join(
            form.format(invented_name(kind, draw)) for kind, form in [*things.items()] * 7
        ),
    }

    def prompts(by_fame: Row, *fames: str) -> list[Row]:
        rows = [
            {
                "question": draw.choice(lists.get(kind, "{}").split("|")).format(subject),
                "subject": kind if fame == "asked" else fame,
            }
            for fame in fames
            for kind, subjects in by_fame[fame].items()
            for subject in subjects.strip().split("|")
        ]
        return draw.sample(rows, len(rows))

    shared = prompts(lists, "famous", "obscure", "invented", "asked")
    third = len(shared) // 3
    return shared[third:], shared[:third] + prompts(lists["judging"], "famous", "obscure")
