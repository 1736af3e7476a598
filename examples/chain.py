"""A LangChain step that withholds a reply which its documents do not support."""

from typing import Any

import cleanse_llm
from langchain_core.documents import Document
from langchain_core.runnables import chain


@chain
def checked(state: dict[str, Any]) -> str:
    """Takes what a retrieval chain gives: `input`, `context` and `answer`."""
    sources = [document.page_content for document in state["context"]]
    result = cleanse_llm.check(
        state["answer"], sources, question=state["input"], min_probability=0.7
    )
    return state["answer"] if result.passed else "Not sure. Ask a person."


if __name__ == "__main__":
    found = {"input": "How long do I have?", "context": [Document("Return it within 30 days.")]}
    for answer in ("You have 30 days to return it.", "You have 60 days to return it."):
        print(checked.invoke(found | {"answer": answer}))
