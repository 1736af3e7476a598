# The provider `echo` gives back the prompt. Put your own model in its place.
providers: [echo]
prompts: ["{{reply}}"]
defaultTest:
  assert:
    - { type: python, value: "file://supported.py" }
tests:
  - vars: { context: Return it within 30 days., reply: You have 30 days to return it. }
  - vars: { context: Return it within 30 days., reply: You have 60 days to return it. }
