"""An assessment and its parts. Their attributes have the names of the JSON's fields."""

import inspect
import json
import uuid
from collections.abc import Callable
from typing import Any, Literal, Self

from . import _native


class Record:
    """Takes each attribute that its class declares from the field of that name, or else None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        for name in inspect.get_annotations(type(self)):
            value = fields.get(name)
            setattr(self, name, _MAKERS[name](value) if name in _MAKERS else value)

    def to_dict(self) -> dict[str, Any]:
        """Gives a copy of all the fields, as `--json` prints them."""
        return dict(json.loads(json.dumps(self._fields)))

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in inspect.get_annotations(type(self)))
        return f"{type(self).__name__}({', '.join(shown)})"


def _each(make: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda values: [make(value) for value in values or []]


def _maybe(make: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda value: None if value is None else make(value)


class Answer(str, Record):
    """An answer or a sample. It is a string, and has the JSON's fields too."""

    text: str
    cluster: int | None
    finish: str
    tokens: list[int]
    logprobs: list[float]
    vector: list[float] | None

    def __new__(cls, fields: dict[str, Any]) -> Self:
        return super().__new__(cls, fields["text"])

    def __getnewargs__(self) -> tuple[Any]:
        return (self._fields,)


class Source(Record):
    """The place in a source that decides a sentence. Offsets count in the extracted text."""

    index: int
    name: str | None
    page: int | None
    start: int
    end: int
    text: str | None


class Sentence(Record):
    """One sentence of a reply. `reply[start:end]` is its text, and `spans` are its doubtful words."""

    text: str
    start: int
    end: int
    probability: float | None
    support: Literal["supported", "contradicted", "unsupported"] | None
    doubtful: bool
    spans: list[tuple[int, int]]
    reason: str | None
    source: Source | None
    unchecked: str | None
    dissent: list[str]


class Cluster(Record):
    """Samples that mean the same."""

    text: str
    size: int


class Notice(Record):
    """What a reader should know before relying on an assessment."""

    code: str
    message: str


class Assessment(Record):
    """How far an answer can be trusted.

    `probability` is the chance that it is right, or None, and then a warning says why. `str()`
    gives what the command prints, and a notebook shows the reply with its marks.
    """

    id: str | int | None
    question: str
    answer: Answer | None
    probability: float | None
    probability_basis: Literal["fitted", "general"] | None
    judged_against: Literal["sources", "samples"] | None
    status: str
    verdict: Literal["consistent", "mixed", "inconsistent"] | None
    passed: bool | None
    abstained: bool | None
    answerable: float | None
    sentences: list[Sentence]
    samples: list[Answer]
    clusters: list[Cluster]
    scores: dict[str, float | None]
    warnings: list[Notice]
    error: str | None

    def __bool__(self) -> bool:
        if self.passed is None:
            raise TypeError("without a gate this is neither true nor false; give min_probability")
        return self.passed

    def __str__(self) -> str:
        if self.error:
            return f"error: {self.error}"
        return _native.as_text(json.dumps(self._fields))

    def __repr__(self) -> str:
        return f"Assessment(answer={self.answer!r}, probability={self.probability!r}, judged_against={self.judged_against!r})"

    def _repr_html_(self) -> str:
        return _native.as_html(json.dumps(self._fields), f"cleanse-{uuid.uuid4().hex}")


class Assessments(list[Assessment]):
    """The results of a batch, in its order."""

    def to_records(self) -> list[dict[str, Any]]:
        """Gives a flat row for each, for `pandas.DataFrame` and its like."""
        return [
            {
                "id": one.id,
                "question": one.question,
                "answer": one.answer and one.answer.text,
                "probability": one.probability,
                "passed": one.passed,
                "judged_against": one.judged_against,
                "doubtful": [sentence.text for sentence in one.sentences if sentence.doubtful],
                "error": one.error,
            }
            for one in self
        ]


# The fields that are more than JSON's plain values. A list that is absent is empty.
_MAKERS = {
    "answer": _maybe(Answer),
    "source": _maybe(Source),
    "sentences": _each(Sentence),
    "samples": _each(Answer),
    "clusters": _each(Cluster),
    "warnings": _each(Notice),
    "spans": _each(tuple),
    "dissent": _each(str),
}
