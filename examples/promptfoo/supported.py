"""A promptfoo assertion: the output must rest on the test's `context`."""

from typing import Any

import cleanse_llm


def get_assert(output: str, context: dict[str, Any]) -> dict[str, Any]:
    result = cleanse_llm.check(output, context["vars"]["context"], min_probability=0.7)
    return {"pass": result.passed, "score": result.probability or 0, "reason": str(result)}
