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
          # An older system, so that the binary asks for an older C library.
          - { runner: ubuntu-22.04, backend: cpu }
          - { runner: ubuntu-24.04, backend: vulkan }
          - { runner: macos-15, backend: metal }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: scripts/package dist "$BACKEND"
        env:
          BACKEND: ${{ matrix.backend }}
      - name: Answer a question from the archive
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          "$RUNNER_TEMP/cleanse" ask "What is the capital of France?" \
            -m smollm2-135m --nli nli-deberta-v3-small | grep Paris
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.backend }}
          path: dist/*.tar.gz

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes \
            ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
