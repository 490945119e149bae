# Lint and tests with one toolchain. The other workflows call this.
name: toolchain
on:
  workflow_call:
    inputs:
      cuda: {type: string, required: true}
      cc: {type: string, required: true}
      cached: {type: boolean, required: true}
permissions:
  contents: read
jobs:
  test:
    # Its clang-format is 14, which the sources are formatted with.
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    env:
      CC: ${{ inputs.cc }}
      CUDA_RELEASE: ${{ inputs.cuda }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - if: inputs.cached
        uses: actions/cache@v4
        with:
          path: .deps
          key: deps-${{ inputs.cuda }}-${{ hashFiles('scripts/setup') }}
      - run: sudo apt-get update && sudo apt-get install --yes gnuplot-nox libblas-test clang-tidy
      - run: scripts/setup "cuda=$CUDA_RELEASE"
      - run: make lint WERROR=1
      - run: make test-install WERROR=1
      - run: make test-all WERROR=1
