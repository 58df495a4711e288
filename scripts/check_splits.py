"""Runs each entry of the table of splits whole and in pieces, on this CPU and on emulated Arm cores.

    EXECUTORCH_AARCH64=/tmp/arm/executorch python scripts/check_splits.py

tests/helpers/ram_probe.py says what emulation needs. Each emulated core takes about a minute. It exits 1 if any bits
differ, or if pieces below the table's least size do not differ on the cores where they are known to.
"""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))

# These show that XNNPACK has recognised the core: on one that it does not know, such pieces keep their bits.
KNOWN_TO_DIFFER = {"cortex-a73": "pieces of [1, 2]", "cortex-a76": "xnnpack::fully_connected", "sme2": "pieces of [1]"}


def main():
    import probe_calls
    import split_trials

    cpus = probe_calls.native_cpus() + probe_calls.emulated_cpus()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="append", choices=cpus, help="only this one; can be repeated")
    options = parser.parse_args()
    if not options.cpu and not os.environ.get("EXECUTORCH_AARCH64"):
        parser.error("set EXECUTORCH_AARCH64 to the folder of the aarch64 wheel, or name CPUs with --cpu")

    table, copies = split_trials.Comparison(split_trials.of_the_table()), split_trials.Copies()
    too_small = split_trials.Comparison(split_trials.below_the_least())
    print(f"{len(table.trials):,} forms in {sum(len(each.pieces) for each in table.trials):,} pieces", flush=True)
    has_failed = False
    for cpu in options.cpu or cpus:
        faults = [
            f"{line}, with {how}"
            for how in split_trials.SETTINGS
            for line in table.differences(cpu=cpu, **how) + copies.differences(cpu=cpu, **how)
        ]
        expected = too_small.differences(cpu=cpu)
        if cpu in KNOWN_TO_DIFFER and not any(KNOWN_TO_DIFFER[cpu] in line for line in expected):
            faults.append("XNNPACK has not recognised this core")
        print(f"{cpu}: {len(faults)} faults. Below the least size, {len(expected)} forms differ.", *faults, sep="\n  ")
        sys.stdout.flush()
        has_failed |= bool(faults)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
