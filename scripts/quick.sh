#!/usr/bin/env bash
# Runs lint and the tests that need no torch, browser or compiler, in .venv-quick. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

export PATH="$PWD/.venv-quick/bin:$PATH"
if [ pyproject.toml -nt .venv-quick/installed ]; then
  "${PYTHON:-python3}" -m venv .venv-quick
  python -m pip install --quiet --editable '.[quick]'
  touch .venv-quick/installed
fi

python -m compileall -q et_perfetto
ruff check .
ruff format --check .
pytest -n auto --maxprocesses 4 tests/quick -m "not slow" "$@"
