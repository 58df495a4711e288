#!/usr/bin/env bash
# Installs what the tests need into .venv-test, then runs lint, types and tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -d .venv-test ] || "${PYTHON:-python3}" -m venv .venv-test
export PATH="$PWD/.venv-test/bin:$PATH"
python -m pip install --quiet --editable '.[test]'

has_chromium() { PYTHONPATH=tests python -c 'import browsers, sys; sys.exit(not browsers.find_chromium())'; }
install_chromium() {
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null && return
  fi
  python -m playwright install chromium
}
# Without a browser its tests are skipped, except where CI is set: there they fail.
has_chromium || install_chromium || echo "Chromium could not be installed." >&2

# The tests compile a probe of the real runtime. Without a compiler they are skipped, or fail where CI is set.
if ! command -v "${CXX:-c++}" >/dev/null && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq g++ >/dev/null
fi

ruff check .
ruff format --check .
mypy
pytest "$@"
