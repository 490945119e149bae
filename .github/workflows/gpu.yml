# On a runner of your own that has the label `gpu`. No pull request starts this: it would run a
# stranger's code there. Set the repository's variable GPU_REPORT, such as reports/h100, to turn it on.
name: gpu
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
concurrency: gpu
jobs:
  measure:
    if: vars.GPU_REPORT != ''
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    env:
      GPU_REPORT: ${{ vars.GPU_REPORT }}
    steps:
      - uses: actions/checkout@v5
      # Without a GPU, the tests would skip and the report would predict.
      - run: make bench KERNEL=0 SHAPE=256x256x256
      - run: make test-all WERROR=1
      - run: make report OUT_DIR=build/report
      - run: build/gemmlab compare "$GPU_REPORT" build/report >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: build/report
