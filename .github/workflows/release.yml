name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A build on an older system asks for an older C library.
          - { runner: ubuntu-24.04, container: "ubuntu:22.04", backend: cpu }
          - { runner: ubuntu-24.04-arm, container: "ubuntu:22.04", backend: cpu }
          - { runner: ubuntu-24.04, backend: vulkan }
          - { runner: macos-15, backend: metal }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
        # The container has no Rust, so the script installs it there.
        if: ${{ !matrix.container }}
      - run: scripts/package dist "$BACKEND"
        env:
          BACKEND: ${{ matrix.backend }}
      - name: Answer a question from the archive
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          "$RUNNER_TEMP/cleanse" ask "What is the capital of France?" \
            -m smollm2-135m --nli nli-deberta-v3-small | grep Paris
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.backend }}-${{ matrix.runner }}
          path: dist/*.tar.gz

  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    # No one has built cleanse on Windows yet, so a failure there holds up no release.
    continue-on-error: ${{ startsWith(matrix.runner, 'windows') }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update stable
      - run: scripts/wheel dist
        if: runner.os != 'Windows'
      - run: |
          pip wheel --no-deps --wheel-dir dist .
          pip install dist/*.whl
          cleanse ask "What is the capital of France?" -m smollm2-135m --nli nli-deberta-v3-small | grep Paris
        shell: bash
        if: runner.os == 'Windows'
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl

  publish:
    needs: [archive, wheel]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum -- *.tar.gz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes \
            ./*.tar.gz ./*.whl SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
