"""Run it with pytest. The second test fails, and shows the sentences at fault."""

from pathlib import Path

from cleanse_llm import assert_supported

POLICY = Path(__file__).with_name("policy.txt")


def test_a_reply_that_holds() -> None:
    assert_supported("Dogs are welcome for $15 a night.", POLICY)


def test_a_reply_that_does_not() -> None:
    assert_supported("You can cancel for free until 7 days before you arrive.", POLICY)
