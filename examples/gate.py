import sys

from openai import OpenAI

reply = OpenAI().chat.completions.create(
    model="any",
    messages=[{"role": "user", "content": sys.argv[1]}],
    extra_body={"cleanse": {"min_probability": 0.8}},
)
print(reply.choices[0].message.content or "Not sure. Ask a person.")
