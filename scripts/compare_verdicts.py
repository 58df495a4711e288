"""Holds `check`, `optimize` and `tight_planner` against the real runtime on many random models, and prints the counts.

    python scripts/compare_verdicts.py --seeds 300

It needs the `test` extra, and takes about five seconds a seed. It exits 1 if a promise is broken.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))


def main():
    import differential

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--moves", type=int, default=10, help="offsets to move in each file, one at a time")
    parser.add_argument("--only", choices=["plans", "apps"], help="single methods, or programs as apps use them")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    counts = Counter()
    for seed in range(options.first, options.first + options.seeds):
        try:
            if options.only != "apps":
                counts += differential.judge(seed, options.moves)
            if options.only != "plans":
                counts += differential.judge_app(seed)
        except differential.Disagreement as disagreement:
            counts["DISAGREEMENTS"] += 1
            print("Disagreement at seed", *disagreement.args, flush=True)
    for outcome, count in sorted(counts.items()):
        print(f"{count:6,}  {outcome}")
    return 1 if counts["DISAGREEMENTS"] else 0


if __name__ == "__main__":
    sys.exit(main())
