name: macOS

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        # xcode-27 is the image of macOS 27.
        runner: [macos-15, macos-26, xcode-27]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make quickstart
      - run: sandvault doctor --report
        continue-on-error: true
      - run: make test
      - name: Show what the helper and Seatbelt logged
        if: failure()
        run: |
          sandvault doctor --report --quick || true
          sudo cat /var/log/sandvault/helper.log || true
          sudo log show --last 30m --style compact --predicate 'eventMessage CONTAINS "sandvault-"' | tail -n 500
