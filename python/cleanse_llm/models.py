"""The classes that hold models."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack, overload

from tqdm.auto import tqdm

from . import _native
from .errors import BadInputError
from .results import Assessment, Assessments

Path = os.PathLike[str]
Line = Mapping[str, Any]
Sources = str | Path | Line | Iterable[str | Path | Line]


class Settings(TypedDict, total=False):
    """Each does what the flag of its name does. With `user_settings=False`, the user's own
    models.toml is not read."""

    model: str | Path
    upstream: str
    nli: str | Path
    fast: bool
    prompt: str
    calibration: str | Path
    config: str | Path
    home: str | Path
    user_settings: bool
    offline: bool
    all_scores: bool
    vectors: bool
    samples: int
    temp: float
    top_k: int
    top_p: float
    max_tokens: int
    max_thinking_tokens: int
    seed: int
    layer: int
    ctx_size: int
    threads: int
    gpu_layers: int
    cache_type_k: str
    cache_type_v: str
    nli_device: str


class Request(TypedDict, total=False):
    """What `check` takes beside the reply and its sources."""

    question: str | None
    min_probability: float | None
    allow_refusals: bool
    progress: bool


def _read(sources: Sources | None) -> tuple[dict[str, Any], _native.Documents | None]:
    """Gives the fields of a line, and the documents that go with it."""
    if sources is None:
        return {}, None
    listed = [sources] if isinstance(sources, str | os.PathLike | Mapping) else list(sources)
    for one in listed:
        if not isinstance(one, str | os.PathLike | Mapping):
            raise TypeError(f"a source must be a text, a dict or a path, not {type(one).__name__}")
    given = [_json(dict(one)) if isinstance(one, Mapping) else one for one in listed]
    # An empty list means that a search found nothing, so that nothing is supported.
    is_empty = all(isinstance(one, str) and not one.strip() for one in given)
    return ({"context": []}, None) if is_empty else ({}, _native.Documents(given))


def _json(fields: Line) -> str:
    # NumPy's values have `tolist`, and a record's dates and decimals are text.
    return json.dumps(
        fields,
        ensure_ascii=False,
        default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
    )


class Checker:
    """Checks replies against their sources, and loads no language model. Threads can share it."""

    _may_write = False

    def __init__(self, **settings: Unpack[Settings]) -> None:
        self._engine = _native.Engine(settings, self._may_write)

    # A string is an iterable of strings too, and the first form takes it.
    @overload
    def check(  # type: ignore[overload-overlap]
        self, reply: str | Line, sources: Sources | None = None, **request: Unpack[Request]
    ) -> Assessment: ...
    @overload
    def check(
        self,
        reply: Iterable[str | Line],
        sources: Sources | None = None,
        **request: Unpack[Request],
    ) -> Assessments: ...
    def check(
        self,
        reply: str | Line | Iterable[str | Line],
        sources: Sources | None = None,
        **request: Unpack[Request],
    ) -> Assessment | Assessments:
        """Judges each sentence of a reply, or of each of many.

        A reply is a text, or a dict with the keys of a line of `cleanse check --jsonl`. A source is
        a text, a dict, or the `pathlib.Path` of a file or a folder; a dict's own `context` comes
        first. `min_probability` sets `passed`, and `allow_refusals` lets "I don't know" pass.
        Among many, a bad reply gets a result with `error`, and the others go on.
        """
        if unknown := request.keys() - Request.__annotations__:
            raise TypeError(f"check() takes no {', '.join(sorted(unknown))}")
        shared, documents = _read(sources)
        shared["question"] = request.get("question")
        gates = request.get("min_probability"), request.get("allow_refusals", False)

        def judge(one: str | Line) -> Assessment:
            if not isinstance(one, str | Mapping):
                raise BadInputError(f"a reply must be a text or a dict, not {type(one).__name__}")
            line = _json(shared | ({"answer": one} if isinstance(one, str) else dict(one)))
            return Assessment(json.loads(self._engine.assess("check", line, documents, *gates)))

        if isinstance(reply, str | Mapping):
            return judge(reply)
        if hasattr(reply, "columns"):
            raise TypeError('a table gives only its column names; pass table.to_dict("records")')
        results = Assessments()
        for one in tqdm(reply, unit="reply", disable=not request.get("progress", True)):
            try:
                results.append(judge(one))
            except BadInputError as error:
                fields = {"id": one.get("id")} if isinstance(one, Mapping) else {}
                passed = {} if gates[0] is None else {"passed": False}
                results.append(Assessment(json.loads(_native.failed(str(error))) | fields | passed))
        return results


class Detector(Checker):
    """Holds a language model too, which answers questions, and draws samples for a reply that has
    no sources. Each model is fetched and loaded when it is first needed."""

    _may_write = True

    def load(self) -> None:
        """Fetches and loads the language model now."""
        self._engine.load()

    def ask(
        self,
        question: str,
        sources: Sources | None = None,
        *,
        answer: str | None = None,
        history: Iterable[Line] = (),
        long: bool = False,
        min_probability: float | None = None,
    ) -> Assessment:
        """Answers a question, and says how far the answer can be trusted.

        With `answer`, that one is judged in place of the model's own. `history` has the earlier
        turns, each with `role` and `content`. `long` asks for a full answer, judged by sentence.
        """
        fields, documents = _read(sources)
        line = _json(fields | {"question": question, "answer": answer, "history": list(history)})
        found = self._engine.assess(
            "long" if long else "ask", line, documents, min_probability, False
        )
        return Assessment(json.loads(found))
