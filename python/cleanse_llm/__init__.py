"""Tells how far a language model's answer can be trusted.

>>> result = check("You have 60 days.", sources=["Return it within 30 days."])
>>> result.sentences[0].support
'contradicted'

`check` and `ask` keep the models of their last settings. `Checker` and `Detector` hold their own.
"""

import functools
import importlib.util
import pathlib
import threading
from collections.abc import Iterable
from typing import Any, Unpack, overload

from . import _native
from .errors import BadInputError, CleanseError, FileError, ModelError, TooLongError
from .models import Checker, Detector, Line, Request, Settings, Sources
from .results import Answer, Assessment, Assessments, Sentence

__version__ = _native.VERSION
__all__ = [
    "Answer",
    "Assessment",
    "Assessments",
    "BadInputError",
    "Checker",
    "CleanseError",
    "Detector",
    "FileError",
    "ModelError",
    "Sentence",
    "Settings",
    "TooLongError",
    "ask",
    "assert_supported",
    "check",
]


class _RequestAndSettings(Request, Settings, total=False):
    pass


def _use_installed_runtime() -> None:
    """Finds ONNX Runtime's library in its package, without the cost of importing that."""
    spec = importlib.util.find_spec("onnxruntime")
    for folder in (spec and spec.submodule_search_locations) or []:
        for name in ("libonnxruntime.*", "onnxruntime.dll"):
            for library in pathlib.Path(folder, "capi").glob(name):
                _native.use_runtime(library)


_use_installed_runtime()
_kept_detector = functools.lru_cache(maxsize=2)(Detector)
_keeping = threading.Lock()


def _detector(settings: Line) -> Detector:
    with _keeping:
        return _kept_detector(**dict(sorted(settings.items())))


@overload
def check(  # type: ignore[overload-overlap]
    reply: str | Line, sources: Sources | None = None, **keywords: Unpack[_RequestAndSettings]
) -> Assessment: ...
@overload
def check(
    reply: Iterable[str | Line],
    sources: Sources | None = None,
    **keywords: Unpack[_RequestAndSettings],
) -> Assessments: ...
def check(reply: Any, sources: Sources | None = None, **keywords: Any) -> Any:
    """Does what `Detector.check` does, and takes the `Settings` as keywords too."""
    request = {name: keywords.pop(name) for name in Request.__annotations__ if name in keywords}
    return _detector(keywords).check(reply, sources, **request)


def ask(
    question: str,
    sources: Sources | None = None,
    *,
    answer: str | None = None,
    history: Iterable[Line] = (),
    long: bool = False,
    min_probability: float | None = None,
    **settings: Unpack[Settings],
) -> Assessment:
    """Does what `Detector.ask` does, and takes the `Settings` as keywords too."""
    return _detector(settings).ask(
        question,
        sources,
        answer=answer,
        history=history,
        long=long,
        min_probability=min_probability,
    )


def assert_supported(
    reply: str, sources: Sources, **keywords: Unpack[_RequestAndSettings]
) -> Assessment:
    """Fails a test with the marked reply, unless it has a claim and no sentence is doubtful or unchecked.

    `min_probability` sets a bar for the whole reply too, and `allow_refusals` lets "I don't know" pass.
    """
    __tracebackhide__ = True
    keywords.setdefault("min_probability", 0.0)
    result = check(reply, [] if sources is None else sources, **keywords)
    if not result.passed or any(sentence.doubtful for sentence in result.sentences):
        raise AssertionError(f"the sources do not support this reply:\n\n{result}")
    return result
