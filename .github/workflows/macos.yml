name: macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  metal:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - name: Compare Metal with the CPU
        shell: bash
        run: |
          scripts/run doctor --check -m smollm2-135m:F16 --nli nli-deberta-v3-small | tee check.txt
          grep -q layers check.txt
      - name: Run the tests on Metal
        # The public question sets are not in the repository; without CI, their test skips.
        run: env -u CI scripts/test
