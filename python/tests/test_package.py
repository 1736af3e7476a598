import inspect
import json
import os
import pickle
import runpy
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cleanse_llm
import pandas as pd
import pytest
from cleanse_llm import results

ROOT = Path(__file__).parents[2]
POLICY = "Return it within 30 days."
RIGHT, WRONG = "You have 30 days to return it.", "You have 60 days to return it."


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-B", *arguments], capture_output=True, text=True, check=False, **options
    )


def test_a_result_is_what_the_command_prints():
    result = cleanse_llm.check(WRONG, sources=[POLICY])
    [sentence] = result.sentences
    assert (sentence.doubtful, sentence.support, sentence.source.text) == (
        True,
        "contradicted",
        POLICY,
    )
    assert "60" in WRONG[slice(*sentence.spans[0])]
    command = ["-m", "cleanse_llm", "check", "-", "--context", POLICY]
    printed = json.loads(python(*command, "--json", input=WRONG).stdout)
    assert result.to_dict() | {"timings": None} == printed | {"timings": None}
    gated = python(*command, "--min-probability", "0.7", input=WRONG)
    assert (gated.returncode, gated.stdout.strip()) == (3, str(result))


def test_every_attribute_is_a_field_of_the_published_schema():
    schema = json.loads((ROOT / "docs/schemas/assessment.json").read_text())
    parts = schema["$defs"] | {"Assessment": schema}
    for kind in results.Record.__subclasses__():
        name = {"Source": "Cited", "Notice": "Warning"}.get(kind.__name__, kind.__name__)
        assert inspect.get_annotations(kind).keys() <= parts[name]["properties"].keys()


def test_every_setting_is_taken():
    values = {
        "samples": 3,
        "top_k": 3,
        "prompt": "short",
        "calibration": "none",
        "nli_device": "cpu",
    }
    values |= {"cache_type_k": "f16", "cache_type_v": "f16", "config": ROOT / "models.toml"}
    for name, kind in cleanse_llm.Settings.__annotations__.items():
        usual = {int: 1, float: 0.5, bool: False}.get(kind, "name")
        cleanse_llm.Checker(**{"model": "name", name: values.get(name, usual)})


def test_texts_records_and_files_are_sources_in_their_order():
    sources = [
        ROOT / "tests/fixtures/documents/returns.pdf",
        {"plan": "Basic", "seats": 3},
        "It rains in Oslo.",
    ]
    reply = "A kettle's warranty lasts two years. The Basic plan has 3 seats. It rains in Oslo."
    found = [one.source for one in cleanse_llm.check(reply, sources).sentences]
    assert [(source.index, source.page) for source in found] == [(0, 3), (1, None), (2, None)]
    assert cleanse_llm.check(RIGHT, []).probability == 0


def test_ask_gives_an_answer_that_is_a_string_and_a_record():
    result = pickle.loads(
        pickle.dumps(cleanse_llm.ask("What is the capital of France?", samples=3))
    )
    assert "Paris" in result.answer and result.answer.text == result.answer
    assert (len(result.samples), result.judged_against, result.sentences) == (3, "samples", [])
    assert "Agreement is not truth" in result._repr_html_()


def test_a_batch_shows_progress_outlives_a_bad_reply_and_goes_into_pandas(capsys):
    own = {"id": "own", "answer": WRONG, "context": "Return it within 60 days."}
    found = cleanse_llm.check([RIGHT, float("nan"), WRONG, own], POLICY, min_probability=0.7)
    table = pd.DataFrame(found.to_records())
    assert list(table.passed) == [True, False, False, True]
    assert list(table.error.notna()) == [False, True, False, False]
    assert (table.doubtful[2], table.id[3]) == ([WRONG], "own")
    assert "4/4" in capsys.readouterr().err


def test_a_notebook_gets_marks_and_no_markup_of_the_reply():
    html = cleanse_llm.check("You have 60 days <img src=x> to return it.", POLICY)._repr_html_()
    assert 'class="doubtful' in html and "<img" not in html and "&lt;img" in html


def test_each_kind_of_error_has_its_exception(tmp_path):
    (tmp_path / "cut.gguf").write_bytes(b"GGUF\x03\0\0\0" + b"\xff" * 40)
    scan = ROOT / "tests/fixtures/documents/scan.pdf"
    for kind, message, call in [
        (cleanse_llm.BadInputError, "empty", lambda: cleanse_llm.check(" ", POLICY)),
        (cleanse_llm.BadInputError, "is a file", lambda: cleanse_llm.check(RIGHT, str(scan))),
        (
            cleanse_llm.BadInputError,
            "neither sources",
            lambda: cleanse_llm.Checker().check(RIGHT, question="When?"),
        ),
        (cleanse_llm.TooLongError, "limit", lambda: cleanse_llm.check("Go on. " * 9000, POLICY)),
        (cleanse_llm.FileError, "scan", lambda: cleanse_llm.check(RIGHT, scan)),
        (
            cleanse_llm.ModelError,
            "cut.gguf",
            lambda: cleanse_llm.ask("Why?", model=tmp_path / "cut.gguf"),
        ),
        (TypeError, "did you mean samples", lambda: cleanse_llm.ask("Why?", sample=3)),
        (TypeError, "min_probability", lambda: bool(cleanse_llm.check(WRONG, POLICY))),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_threads_share_a_checker():
    checker = cleanse_llm.Checker()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda reply: checker.check(reply, POLICY), [RIGHT, WRONG] * 4))
    assert [one.sentences[0].doubtful for one in found] == [False, True] * 4


def test_ctrl_c_stops_a_call_and_leaves_the_models_usable():
    # A shell starts a job in the background with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    detector = cleanse_llm.Detector(max_tokens=200)
    detector.load()
    # The timer's thread can only run if the call has let go of the interpreter's lock.
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        detector.ask("Tell a very long story about a whale.", long=True)
    assert detector.check(WRONG, POLICY).sentences[0].doubtful


def test_the_pytest_example_fails_with_the_marked_reply():
    ran = python("-m", "pytest", "-p", "no:cacheprovider", ROOT / "examples/test_reply.py")
    assert (
        "1 failed, 1 passed" in ran.stdout
        and ">>You can cancel for free until 7 days" in ran.stdout
    )
    with pytest.raises(AssertionError):
        cleanse_llm.assert_supported("I don't know.", POLICY)
    cleanse_llm.assert_supported("I don't know.", POLICY, allow_refusals=True)


def test_the_examples_for_langchain_and_promptfoo(capsys):
    runpy.run_path(str(ROOT / "examples/chain.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [RIGHT, "Not sure. Ask a person."]
    get_assert = runpy.run_path(str(ROOT / "examples/promptfoo/supported.py"))["get_assert"]
    verdicts = [
        get_assert(reply, {"vars": {"context": POLICY}})["pass"] for reply in (RIGHT, WRONG)
    ]
    assert verdicts == [True, False]
