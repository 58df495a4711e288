#!/usr/bin/env bash
# Installs what the tests need into .venv-test, then runs lint, types and tests. Arguments go to pytest.
# TEST_EXECUTORCH=1.5.1 tests against that release of ExecuTorch, in an environment of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

release="${TEST_EXECUTORCH:-}"
case "$release" in
  "") packages=('.[test]') ;;
  # From 1.6 on, a release names its own torch.
  1.5.*) packages=('.[test-tools]' "executorch==$release" torch==2.13.0) ;;
  *) packages=('.[test-tools]' "executorch==$release") ;;
esac
venv=".venv-test${release:+-$release}"
[ -d "$venv" ] || "${PYTHON:-python3}" -m venv "$venv"
export PATH="$PWD/$venv/bin:$PATH"
python -m pip install --quiet --editable "${packages[@]}"

has() { for program; do command -v "$program" >/dev/null || return 1; done; }
apt_install() {
  [ "$(id -u)" = 0 ] && has apt-get && apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

has_chromium() { PYTHONPATH=tests/helpers python -c 'import browsers, sys; sys.exit(not browsers.find_chromium())'; }
# A test whose tool is missing is skipped, except where CI is set: there it fails.
has_chromium || apt_install chromium || python -m playwright install chromium ||
  echo "Chromium could not be installed." >&2

# The page and the handover to the Perfetto UI are tested in Firefox and WebKit too, the latter over https.
has openssl || apt_install openssl || echo "OpenSSL could not be installed." >&2
has firefox-esr || has firefox || apt_install firefox-esr || echo "Firefox could not be installed." >&2
has WebKitWebDriver Xvfb || apt_install webkit2gtk-driver xvfb || echo "WebKit could not be installed." >&2

# The tests compile a probe of the real runtime.
has cc c++ || apt_install g++ || echo "A C++ compiler could not be installed." >&2

# An editable install compiles nothing, and the tests start the command line hundreds of times.
python -m compileall -q et_perfetto
ruff check .
ruff format --check .
mypy
# Each worker loads torch and may start a browser, so their number is capped. Pass -n 0 for one process.
pytest -n auto --maxprocesses 4 "$@"
