"""Holds `check`, `optimize` and `tight_planner` against the real runtime on many random models, and prints the counts.

    python scripts/compare_verdicts.py --seeds 300

It needs the `test` extra, and takes about fifteen seconds a seed. It exits 1 if a promise is broken. Delegated models
also need a C++ compiler, and run on emulated Arm cores too where tests/helpers/ram_probe.py finds what that needs.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))


def main():
    import delegated_differential
    import differential
    import probe_calls

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--moves", type=int, default=10, help="offsets to move in each file, one at a time")
    parser.add_argument("--rewrites", type=int, default=5, help="random rewrites of each delegated model")
    kinds = "single methods, programs as apps use them, delegated exports, or XNNPACK graphs that need no export"
    parser.add_argument("--only", choices=["plans", "apps", "delegated", "graphs"], help=kinds)
    options = parser.parse_args()
    cpus = probe_calls.native_cpus() + probe_calls.emulated_cpus()
    judges = {
        "plans": lambda seed: differential.judge(seed, options.moves),
        "apps": differential.judge_app,
        "delegated": lambda seed: delegated_differential.judge_exported(seed, options.rewrites, cpus),
        "graphs": lambda seed: delegated_differential.judge_written(seed, options.rewrites, cpus),
    }
    warnings.simplefilter("ignore")
    counts = Counter()
    for seed in range(options.first, options.first + options.seeds):
        for kind in [options.only] if options.only else judges:
            try:
                counts += judges[kind](seed)
            except differential.Disagreement as disagreement:
                counts["DISAGREEMENTS"] += 1
                print(f"Disagreement in {kind} at seed", *disagreement.args, flush=True)
    for outcome, count in sorted(counts.items()):
        print(f"{count:6,}  {outcome}")
    return 1 if counts["DISAGREEMENTS"] else 0


if __name__ == "__main__":
    sys.exit(main())
