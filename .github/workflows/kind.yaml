name: kind
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      CLUSTER: kind
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make demo
      # tests/gpu creates cgroups and namespaces, which takes root.
      - run: sudo --preserve-env=CI,CLUSTER make test
