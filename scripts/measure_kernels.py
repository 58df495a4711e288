"""Writes the tables in et_perfetto/model/stock_kernels. It needs the test extra.

    python scripts/measure_kernels.py

calls every kernel of the installed ExecuTorch with each mix of dtypes and of dim orders, and keeps what it rejects.
That takes some minutes. Run it in the environment of each release that has a table.

    for release in 1.0.1 1.1.0 1.2.0 1.3.1 1.4.1 1.5.1 1.6.0; do pip download --no-deps executorch==$release; done
    python scripts/measure_kernels.py executorch-*.whl

lists the kernels of those wheels instead.
"""

import json
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests" / "helpers")]

import wheels  # noqa: E402

from et_perfetto.model.stock_kernels import BUILT_IN, FOLDER  # noqa: E402


def libraries(paths):
    """Each operator's library and number of arguments, at each release that changed either."""
    packages = {tuple(map(int, path.name.split("-")[1].split(".")[:2])): path for path in paths}
    packages = {"{}.{}".format(*each): zipfile.Path(packages[each], "executorch/") for each in sorted(packages)}
    declared = {release: wheels.kernels(package) for release, package in packages.items()}
    kernels = {}
    for operator in sorted({operator for each in declared.values() for operator in each}):
        own = [each.get(operator) for each in declared.values()]
        has_forms = len({each.argument_count for each in own if each and each.argument_count}) > 1
        changes, previous = [], [None]
        for position, (release, kernel) in enumerate(zip(declared, own, strict=True)):
            # Where a wheel does not tell the library, the next that does is believed.
            library = kernel and next((each.library for each in own[position:] if each and each.library), None)
            state = [library, kernel.argument_count] if library and has_forms else [library]
            if state != previous:
                changes.append([release, *state])
            previous = state
        if changes:
            kernels[operator] = changes
    newest = list(packages.values())[-1]
    return {"releases": list(packages), "optimized": wheels.optimized_twins(newest), "kernels": kernels}


def rejections(operator, aspect):
    """By error, patterns that match exactly the calls that gave it."""
    import kernel_trials

    by_error = defaultdict(list)
    for key, error in kernel_trials.outcomes(operator, aspect).items():
        if error:
            by_error[error].append(tuple(each or "-" for each in key))
    return {error: _merged(keys) for error, keys in sorted(by_error.items())}


def _merged(keys):
    """Joins those that differ in one argument only."""
    for position in range(len(keys[0])):
        choices = defaultdict(list)
        for key in keys:
            choices[key[:position], key[position + 1 :]].append(key[position])
        keys = [(*before, "|".join(sorted(own)), *after) for (before, after), own in choices.items()]
    return sorted(map(" ".join, keys))


def tried_operators():
    """Those of the installed wheel that have samples."""
    from kernel_samples import samples_of

    return [
        name for name, kernel in sorted(wheels.kernels().items()) if kernel.library != BUILT_IN and samples_of(name)
    ]


def _as_lines(table):
    """An entry on each line, so that a release's changes can be read in a diff."""
    entries = (
        f"{json.dumps(key)}: {_as_lines(own) if key == 'kernels' else json.dumps(own)}" for key, own in table.items()
    )
    return "{\n" + ",\n".join(entries) + "\n}"


def main(paths):
    if paths:
        name, table = "libraries", libraries(list(map(Path, paths)))
    else:
        name, table = "rejections-{}.{}".format(*wheels.RELEASE), {}
        for operator in tried_operators():
            print(operator, flush=True)
            for aspect in ("dtype", "dim_order"):
                if found := rejections(operator, aspect):
                    table[f"{operator} {aspect}"] = found
    (FOLDER / f"{name}.json").write_text(_as_lines(table) + "\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
