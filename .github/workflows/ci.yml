name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Node ${{ matrix.node }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The oldest that the package supports, and the image's.
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # Puts micromamba on PATH. The sandbox's programs come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  image:
    name: Image
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag fitout .
      - name: Run its programs as the chart would
        run: |
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL --entrypoint sh fitout -euc '
            fitout --version; helm version; kustomize version; git --version; ssh -V
            node -e "require(\"@temporalio/worker\")"'
