name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # the upgrade tests run the earlier releases from their commits
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python stop_hook_full_path.py --selftest
      - name: Tests, which pipe payload.json through Bash, pwsh and, on Windows, PowerShell 5.1
        run: python tests/run.py

  demo-image:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: docker build -f linux-demo/Dockerfile -t full-path-demo .
      - run: docker run --rm full-path-demo python3 ../.claude/hooks/stop_hook_full_path.py --doctor
