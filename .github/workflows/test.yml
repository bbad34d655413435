name: Test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install a virtual sound card
        run: |
          sudo apt-get update
          sudo apt-get install -y libportaudio2 libasound2-plugins pulseaudio pulseaudio-utils

      - run: make test
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # torch without CUDA

  oldest: # the lower bounds that pyproject.toml states
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - run: |
          pip install uv
          uv venv --seed
          uv pip install --resolution lowest-direct -e '.[cluster]'
          uv pip install hypothesis import-linter mypy playwright pytest pytest-xdist
          .venv/bin/pytest -n 2
