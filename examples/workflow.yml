# Fails a pull request whose model does not fit, or grows. Copy it to .github/workflows/model.yml.
#
# It expects your repository to have a requirements.txt, and an export.py that writes model.pte.
# Set the repository variable ET_PERFETTO_SOURCE to what pip should install, such as git+URL@COMMIT.
name: Model memory

on: pull_request

permissions:
  contents: read

env:
  # For a microcontroller: cortex-m, and such as --budget ram=32KiB --budget flash=64KiB --budget graph_breaks=0
  # A backend that hides its memory, such as Core ML, needs --allow-unknown in BUDGETS and on the diff below.
  TARGET: arm64
  BUDGETS: --budget ram=4MiB --budget flash=128KiB --budget partitions=1
  ALLOWED_GROWTH: 2%

defaults:
  run:
    # Naming the shell turns on pipefail. Without that, `tee` would hide a failure.
    shell: bash

jobs:
  memory:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install
        env:
          SOURCE: ${{ vars.ET_PERFETTO_SOURCE }}
        run: pip install -r new/requirements.txt "$SOURCE"

      - name: Export both versions
        run: for side in old new; do (cd "$side" && python export.py); done

      - name: Check the plan and the budgets
        run: |
          read -ra budgets <<< "$BUDGETS"
          et-perfetto check new/model.pte --target "$TARGET" "${budgets[@]}" --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"

      - name: Compare with the base branch
        if: ${{ !cancelled() }}
        run: |
          et-perfetto diff old/model.pte new/model.pte --target "$TARGET" --threshold "$ALLOWED_GROWTH" --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"

      - name: Draw the memory map
        if: ${{ !cancelled() }}
        run: |
          read -ra budgets <<< "$BUDGETS"
          et-perfetto html new/model.pte --target "$TARGET" "${budgets[@]}" -o memory.html

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: memory-map
          path: memory.html
