"""Replies that are right, or wrong by one small change: written, or drawn at random."""

import json
import random
import re
import sys
import tomllib
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

Row = dict[str, Any]
CHOICE = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)

# Each kind of table has its rows' names, and for each column its values and two ways to say one.
Column = tuple[list[str], str, str]
YES_OR_NO = ["yes", "no"]


def numbers(low: int, high: int, form: str = "{}") -> list[str]:
    return [form.format(number) for number in range(low, high, max(1, (high - low) // 40))]


TABLES: list[tuple[str, list[str], dict[str, Column]]] = [
    ("model", ["Aero", "Bolt", "Cruz", "Dash", "Echo"], {
        "price": (numbers(300, 990, "${}"), "The {} costs {}.", "You pay {1} for the {0}."),
        "range_km": (numbers(20, 140), "The {} has a range of {} km.", "The {} goes {} km on a charge."),
        "colour": (["red", "grey", "black", "teal"], "The {} comes in {}.", "The {} is {}."),
        "foldable": (YES_OR_NO, "The {} folds up.", "The {} cannot be folded."),
    }),
    ("branch", ["Alton", "Brigg", "Corby", "Deal", "Ely"], {
        "sales_2023": (numbers(1100, 4900), "{} sold {} units in 2023.", "In 2023, sales at {} were {}."),
        "sales_2024": (numbers(1100, 4900), "{} sold {} units in 2024.", "Sales at {} reached {} in 2024."),
        "staff": (numbers(4, 60), "{} employs {} people.", "There are {1} staff at {0}."),
        "manager": (["Ito", "Novak", "Reyes", "Shah"], "{} is managed by {}.", "{1} runs the {0} branch."),
    }),
    ("name", ["Amal", "Boris", "Cleo", "Dev", "Erin"], {
        "team": (["Sales", "Legal", "Design", "Finance"], "{} works in {}.", "{} is on the {} team."),
        "start year": (numbers(2005, 2025), "{} started in {}.", "{} has been here since {}."),
        "days off": (numbers(2, 30), "{} has {} days off.", "{} gets {} days of leave."),
        "remote": (YES_OR_NO, "{} works remotely.", "{} does not work remotely."),
    }),
    ("cabin", ["Fern", "Heron", "Larch", "Otter", "Pine"], {
        "sleeps": (numbers(2, 10), "{} sleeps {}.", "{} has room for {} people."),
        "weekly rate": (numbers(400, 1400), "{} costs {} a week.", "A week in {} is {}."),
        "fireplace": (YES_OR_NO, "{} has a fireplace.", "There is no fireplace in {}."),
        "petsAllowed": (YES_OR_NO, "You can bring pets to {}.", "{} doesn't allow pets."),
    }),
    ("dish", ["Curry", "Lasagne", "Risotto", "Stew", "Tacos"], {
        "calories": (numbers(320, 900), "The {} has {} calories.", "There are {1} calories in the {0}."),
        "minutes": (numbers(10, 90), "The {} takes {} minutes.", "Allow {1} minutes for the {0}."),
        "vegan": (YES_OR_NO, "The {} is vegan.", "The {} isn't suitable for vegans."),
        "origin": (["India", "Italy", "Mexico", "Ireland"], "The {} comes from {}.", "{1} is the home of the {0}."),
    }),
    ("ticket", ["T-104", "T-230", "T-318", "T-477", "T-562"], {
        "status": (["open", "closed", "waiting", "escalated"], "Ticket {} is {}.", "The status of {} is {}."),
        "owner": (["Kay", "Luis", "Mona", "Piet"], "{} is assigned to {}.", "{1} is handling {0}."),
        "age_days": (numbers(2, 45), "{} is {} days old.", "{} was raised {} days ago."),
        "urgent": (YES_OR_NO, "{} is urgent.", "{} is not marked as urgent."),
    }),
]  # fmt: skip
# Each has a source, a claim, and the units of both with the factor between them.
MEASURES = [
    (
        "The lease runs for {}, and the notice period is {}.",
        "The lease lasts {}.",
        "months",
        "years",
        12,
    ),
    ("The shelf is {} wide and {} high.", "Its width is {}.", "cm", "metres", 100),
    ("The walk takes {}, and the climb {}.", "You need {} for the walk.", "minutes", "hours", 60),
    ("The box weighs {}, and the crate {}.", "The weight of the box is {}.", "g", "kg", 1000),
    ("Refunds take {}, and repairs {}.", "Expect your refund in {}.", "days", "weeks", 7),
    (
        "The grant was {}, and the loan {}.",
        "They were granted {}.",
        "USD",
        "million dollars",
        10**6,
    ),
]


def variants(reply: str) -> Iterator[tuple[str, list[list[int]]]]:
    """Gives the right reply and each wrong one, with the span that makes it wrong."""

    def right(text: str) -> str:
        return CHOICE.sub(lambda choice: choice[1].split("~")[0], text)

    if right(reply):
        yield right(reply), []
    for choice in CHOICE.finditer(reply):
        before, after = right(reply[: choice.start()]), right(reply[choice.end() :])
        for wrong in choice[1].split("~")[1:]:
            start = len(before) + len(wrong) - len(wrong.lstrip())
            yield before + wrong + after, [[start, len(before + wrong)]]


def rows_of(case: Row, reply: str) -> Iterator[Row]:
    for answer, wrong in variants(reply):
        yield case | {"answer": answer, "wrong": wrong, "correct": not wrong}


def written(path: Path) -> Iterator[Row]:
    for group, case in enumerate(path.read_text("utf-8").split("\n===\n")[1:]):
        sources, *turns = re.split(r"\n(?=[?<>] )", case.strip())
        row: Row = {"set": "written", "group": str(group), "context": sources.split("\n---\n")}
        for mark, text in ((turn[0], turn[2:].replace("\\n", "\n")) for turn in turns):
            if mark == "?":
                row["question"] = text
            elif mark == "<":
                row["history"] = [
                    {"role": "user", "content": text},
                    {"role": "assistant", "content": "I see."},
                ]
            else:
                yield from rows_of(row, text)


def as_source(records: list[dict[str, str]], draw: random.Random) -> str:
    lines = [list(records[0]), *(list(record.values()) for record in records)]
    ruled = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    flags = {"yes": True, "no": False}
    typed = [{key: flags.get(value, value) for key, value in one.items()} for one in records]
    return draw.choice([
        "\n".join(f"| {' | '.join(line)} |" for line in ruled),
        "\n".join(",".join(line) for line in lines),
        json.dumps(typed),
        f"Rows returned: {typed}",
    ])  # fmt: skip


def on_a_table(draw: random.Random) -> tuple[str, str]:
    """A wrong value mostly comes from another row, and else from another column."""
    key, names, columns = draw.choice(TABLES)
    records = [
        {key: name} | {column: draw.choice(values) for column, (values, *_) in columns.items()}
        for name in draw.sample(names, draw.choice([2, 3, 3, 4]))
    ]
    record = draw.choice(records)

    def choice(column: str) -> str:
        values, own = columns[column][0], record[column]
        near = [other[column] for other in records] * 2
        near += [cell for cell in record.values() if cell.isdigit() and own.isdigit()]
        others = [value for value in near if value != own] or [
            value for value in values if value != own
        ]
        return f"[[{own}~{draw.choice(others)}]]"

    def sentence(column: str) -> str:
        values, *ways = columns[column]
        if values != YES_OR_NO:
            return draw.choice(ways).format(record[key], choice(column))
        ways = ways if record[column] == "yes" else ways[::-1]
        return f"[[{ways[0].format(record[key])}~{ways[1].format(record[key])}]]"

    first, second = draw.sample(list(columns), 2)
    as_row = f"| {key} | {first} | {second} |\n|-|-|-|\n| {record[key]} | {record[first]} | {choice(second)} |"
    as_item = f"**{record[key]}**\n\n- {first.replace('_', ' ').capitalize()}: {choice(first)}"
    both = f"{sentence(first)[:-1]}, and {sentence(second)}"
    forms = [sentence(first)] * 5 + [as_row, as_item] + [both] * (columns[first][0] != YES_OR_NO)
    return as_source(records, draw), draw.choice(forms)


def on_a_measure(draw: random.Random) -> tuple[str, str]:
    source, claim, small, large, factor = draw.choice(MEASURES)
    own, other, absent = draw.sample(range(2, 10), 3)
    wrong = draw.choice([f"{other} {large}", f"{absent} {large}", f"{own * factor} {large}"])
    amounts = (f"{count * factor:,} {small}" for count in (own, other))
    return source.format(*amounts), claim.format(f"[[{own} {large}~{wrong}]]")


def on_a_time(draw: random.Random) -> tuple[str, str]:
    days = [date(2025, month, draw.randint(1, 28)) for month in draw.sample(range(1, 13), 2)]
    hours, minute = draw.sample(range(13, 23), 2), draw.choice(["00", "15", "40"])
    events = draw.sample(["The inspection", "The delivery", "The hearing", "The concert"], 2)
    source = " ".join(
        f"{event} is on {day} at {hour}:{minute}."
        for event, day, hour in zip(events, days, hours, strict=True)
    )
    own, other = (f"{day:%B} {day.day}" for day in days)
    wrong_hour = draw.choice([f"{hours[1] - 12}:{minute} PM", f"{hours[0] - 12}:{minute} AM"])
    claims = [
        f"{events[0]} takes place on [[{own}~{other}]], 2025.",
        f"{events[0]} starts at [[{hours[0] - 12}:{minute} PM~{wrong_hour}]] on {own}.",
    ]
    return source, draw.choice(claims)


def on_a_pattern(pattern: Row, slots: dict[str, str], draw: random.Random) -> tuple[Row, str]:
    words: dict[str, str] = {}
    for slot, choices in slots.items():
        shuffled = draw.sample(choices.strip().split("|"), 4)
        words |= {slot: shuffled[0]} | {f"{slot}{at + 1}": word for at, word in enumerate(shuffled)}
    context = [source.format(**words) for source in pattern["context"]]
    case = {"context": context, "question": pattern.get("question", "").format(**words)}
    return case, draw.choice(pattern["replies"]).format(**words)


def patterned(draw: random.Random) -> Iterator[Row]:
    file = tomllib.loads(Path(__file__).with_name("patterns.toml").read_text("utf-8"))
    patterns = (pattern for pattern in file["patterns"] for _ in range(pattern["times"]))
    for group, pattern in enumerate(patterns):
        case, reply = on_a_pattern(pattern, file["slots"], draw)
        yield from rows_of(case | {"set": "drawn", "group": f"pattern {group}"}, reply)


def drawn(draw: random.Random) -> Iterator[Row]:
    for group, make in enumerate([on_a_table] * 190 + [on_a_measure] * 36 + [on_a_time] * 24):
        source, reply = make(draw)
        yield from rows_of({"set": "drawn", "group": str(group), "context": [source]}, reply)


if __name__ == "__main__":
    for number, row in enumerate(written(Path(sys.argv[1]))):
        del row["set"], row["group"]
        print(json.dumps(row | {"id": str(number)}))
