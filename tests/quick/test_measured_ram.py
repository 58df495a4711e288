"""The predicted RAM on each target, against figures that the real runtime gave for the programs in samples/ram.

The Arm figures were measured under emulation. They are stored, so every host checks them, with no emulator.
"""

import functools
import random
from collections import Counter

import pytest
import ram_samples
from ram_samples import SETUPS, TOLERANCE_BYTES
from support import report

import et_perfetto
from et_perfetto.analysis.ram.runtime_types import runtime_types
from et_perfetto.backends.xnnpack import qsort
from et_perfetto.model.assumptions import App, Target
from et_perfetto.model.program import ListKind

SAMPLES = ram_samples.samples()
PROGRAMS = list(dict.fromkeys(sample.program for sample in SAMPLES))


def samples_of(program):
    return [sample for sample in SAMPLES if sample.program == program]


@functools.cache
def predicted(sample):
    setup = SETUPS[sample.setup]
    assume = {
        "executorch": "{}.{}".format(*ram_samples.release()),
        "loader": setup.loader,
        "method_allocator": "pool",
        "temp_allocator": setup.temp_allocator,
        "threads": setup.threads,
        "workspace": "shared" if setup.shared_workspace else "separate",
        "weight_cache": "on" if setup.weight_cache else "off",
    }
    data, sizes = ram_samples.read_program(sample.program), Counter()
    for row in report("provision", data, target=sample.target, app="cpp", assume=assume):
        assert row.basis in ("exact", "modelled"), row
        sizes[row.part] += row.size_bytes
    return sizes


def outside_the_heap(sample):
    # The probe leaves out the buffer that it owns.
    buffer = len(ram_samples.read_program(sample.program)) if SETUPS[sample.setup].loader == "buffer" else 0
    return sample.figures.planned + sample.figures.method_allocator + sample.figures.temp + buffer


def test_each_program_was_measured_on_each_target_that_has_a_wheel():
    assert set(ram_samples.FOLDER.glob("*.pte.gz")) == set(map(ram_samples.program_path, PROGRAMS))
    for target in (each.value for each in Target if each is not Target.CORTEX_M):
        loadable = [each[:2] for each in SAMPLES if (each.program, target) not in ram_samples.NOT_LOADABLE]
        assert [sample[:2] for sample in SAMPLES if sample.target == target] == [*dict.fromkeys(loadable)]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_parts_are_predicted_to_the_byte_and_the_total_closely(program):
    for sample in samples_of(program):
        sizes, real = predicted(sample), sample.figures
        parts = ("arena", "method_allocator", "delegate_workspace", "packed_weights", "delegate_tables")
        expected = [real.planned, real.method_allocator, real.workspace, real.packed, real.tables]
        assert [sizes[part] for part in parts] == expected, sample
        assert sizes["ram_total"] == pytest.approx(outside_the_heap(sample) + real.heap, abs=TOLERANCE_BYTES), sample


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_peak_is_predicted_closely(program):
    for sample in samples_of(program):
        peak = outside_the_heap(sample) + sample.figures.peak_heap
        assert predicted(sample)["ram_load_peak"] == pytest.approx(peak, abs=TOLERANCE_BYTES), sample


def test_ties_are_sorted_as_androids_c_library_sorts_them():
    for keys, order in ram_samples.read_table(ram_samples.QSORT_ON_ANDROID):
        ours = qsort.sorted_in(App.ANDROID, range(len(keys)), lambda position, keys=keys: int(keys[position]))
        assert ours == [int(each) for each in order.split()], keys


@pytest.mark.parametrize("app", App)
def test_every_apps_sort_sorts(app):
    generator = random.Random(0)
    for length in (*range(50), 5_000):
        for keys in ([generator.randrange(9) for _ in range(length)], [*range(length)], [*range(length, 0, -1)]):
            assert qsort.sorted_in(app, keys, int) == sorted(keys)


@pytest.mark.parametrize(("program", "size"), [("random_graph_0", 47_264), ("random_graph_5", 7_968)])
def test_a_workspace_that_depends_on_ties_is_as_on_a_phone(program, size):
    """The sizes are the real planner's, with bionic's qsort preloaded."""

    def workspace(app):
        data = ram_samples.read_program(program)
        [row] = report("workspaces", data, target="x86-avx2", app=app, assume={"threads": 1})
        return row.workspace_bytes

    assert workspace("android") == size != workspace("cpp")


def test_the_runtimes_types_on_32_bit_arm_are_as_its_compiler_lays_them_out():
    types = runtime_types(Target.CORTEX_M.pointer_bytes, ram_samples.release())
    ours = types._asdict() | {f"{kind.name.lower()}_item": types.list_item(kind) for kind in ListKind}

    rows = ram_samples.read_table(ram_samples.TYPES_ON_ARM32)

    measured = {name: (int(size), int(alignment)) for name, size, alignment in rows}
    assert {name: ours[name] for name in measured} == measured
    # The wheel's headers lack these, so only the corpus's figures check them.
    assert set(ours) - set(measured) == {"external_constant", "delegate", "chain"}


@pytest.mark.parametrize("target", ["arm64-sme2", "arm64-i8mm"])
def test_a_program_gets_a_warning_exactly_where_it_did_not_load(target):
    for program in sorted({each.program for each in SAMPLES if "fp16" in each.program or "blocks" in each.program}):
        rows = et_perfetto.check(ram_samples.program_path(program), target=target)
        assert any(row.status == "warning" for row in rows) == ((program, target) in ram_samples.NOT_LOADABLE), program
