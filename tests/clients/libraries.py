"""Uses the server at OPENAI_BASE_URL through other people's libraries, as their users would."""

import httpx
import openai
from jsonschema import Draft202012Validator
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families
from pydantic import TypeAdapter

client = openai.OpenAI()
FRANCE = "What is the capital of France?"
ASKED = {"model": "gpt-4o", "messages": [{"role": "user", "content": FRANCE}], "temperature": 0}


def get(path):
    key = {"Authorization": f"Bearer {client.api_key}"}
    return httpx.get(str(client.base_url.join(path)), headers=key).raise_for_status()


def refused(kind, using=client, **more):
    try:
        using.chat.completions.create(**ASKED, **more)
    except kind as error:
        return error
    raise AssertionError(f"{more} was not refused")


def test_plain():
    raw = client.chat.completions.with_raw_response.create(**ASKED, logprobs=True, top_logprobs=2)
    # The package itself checks nothing of what it receives.
    completion = ChatCompletion.model_validate_json(raw.content)
    assert "Paris" in completion.choices[0].message.content
    assert completion.model == client.models.list().data[0].id == "smollm2-135m:F16"
    assert raw.parse().cleanse["probability"] == float(raw.headers["x-cleanse-probability"])
    document = get("/openapi.json").json()
    validate(document)
    schema = document | {"$ref": "#/components/schemas/Completion"}
    Draft202012Validator(schema).validate(raw.http_response.json())


def test_streamed():
    options = {"include_usage": True}
    chunks = list(client.chat.completions.create(**ASKED, stream=True, stream_options=options))
    for chunk in chunks:
        ChatCompletionChunk.model_validate(chunk.to_dict())
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1])
    assert "Paris" in text and chunks[-2].cleanse["answer"]["text"] == text
    assert chunks[-1].usage.completion_tokens > 0
    with client.chat.completions.stream(**ASKED) as stream:
        assert stream.get_final_completion().choices[0].message.content == text


def test_other_routes():
    asked = {"model": "any", "temperature": 0, "extra_body": {"cleanse": {"annotate": True}}}
    raw = client.responses.with_raw_response.create(input=FRANCE, **asked)
    whole = Response.model_validate_json(raw.content)
    assert "Paris" in whole.output_text and "[cleanse: " in whole.output_text
    events = list(client.responses.create(input=FRANCE, stream=True, **asked))
    for event in events:
        TypeAdapter(ResponseStreamEvent).validate_python(event.to_dict())
    assert [event.sequence_number for event in events] == list(range(len(events)))
    with client.responses.stream(input=FRANCE, **asked) as stream:
        assert stream.get_final_response().output_text == whole.output_text
    raw = client.completions.with_raw_response.create(prompt=FRANCE, **asked)
    assert Completion.model_validate_json(raw.content).choices[0].text == whole.output_text
    chunks = client.completions.create(prompt=FRANCE, stream=True, **asked)
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.output_text


def test_errors():
    assert refused(openai.BadRequestError, n=2).param == "n"
    assert refused(openai.BadRequestError, n=2, stream=True).code == "unsupported_parameter"
    assert refused(openai.AuthenticationError, openai.OpenAI(api_key="x")).code == "invalid_api_key"


def test_langchain():
    model = ChatOpenAI(model="any", temperature=0, max_tokens=30, include_response_headers=True)
    reply = model.invoke(FRANCE)
    assert "Paris" in reply.content and reply.usage_metadata["output_tokens"] > 0
    assert 0 < float(reply.response_metadata["headers"]["x-cleanse-probability"]) < 1
    assert "".join(chunk.content for chunk in model.stream(FRANCE)) == reply.content

    system = "Use the following pieces of retrieved context to answer the question.\n\n{context}"
    prompt = ChatPromptTemplate([("system", system), ("human", "{question}")])
    values = {"context": "The ferry leaves at 7.", "question": "When does the ferry leave?"}
    strict = ChatOpenAI(model="any", extra_body={"cleanse": {"min_probability": 1}})
    withheld = (prompt | strict).invoke(values)
    assert (withheld.content, withheld.response_metadata["finish_reason"]) == ("", "content_filter")
    messages = strict._get_request_payload(prompt.invoke(values))["messages"]
    found = client.chat.completions.create(model="any", messages=messages).cleanse
    [source] = found["sources_used"]
    assert messages[0]["content"][source["start"] : source["end"]] == values["context"]


def test_metrics():
    families = {own.name: own for own in text_string_to_metric_families(get("/metrics").text)}
    assert families["cleanse_replies_withheld"].samples[0].value == 1
    counts = {tuple(own.labels.values()): own.value for own in families["cleanse_requests"].samples}
    assert counts["/v1/chat/completions", "400"] == 2


for test in [
    test_plain,
    test_streamed,
    test_other_routes,
    test_errors,
    test_langchain,
    test_metrics,
]:
    test()
print("all hold")
