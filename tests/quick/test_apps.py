"""Which app and target a prediction is for, and how that is shown."""

import pytest
import ram_samples
from support import PTE, ROOT, pick, report, trace_bytes

import et_perfetto

CLASSIFIER = ROOT / "examples" / "xnnpack" / "classifier.pte"


def assumed(*inputs, **options):
    with et_perfetto.load(*inputs, **options) as trace:
        [row] = trace.query("SELECT * FROM et_assumptions")
        return row


def ram(*inputs, **options):
    with et_perfetto.load(*inputs, **options) as trace:
        return trace.overview().ram


def as_c_array(path):
    return f"const unsigned char model_pte[] = {{{','.join(map(hex, path.read_bytes()))}}};\n".encode()


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({}, "android on arm64"),
        ({"target": "arm64-sme2"}, "android on arm64-sme2"),
        ({"target": "x86-avx512"}, "cpp on x86-avx512"),
        ({"target": "cortex-m"}, "arm-runner on cortex-m"),
        ({"app": "zephyr"}, "zephyr on cortex-m"),
        ({"app": "iOS_LLM"}, "ios-llm on arm64"),
        ({"app": "ios", "assume": {"loader": "file", "threads": 2}}, "ios on arm64, with threads=2"),
        ({"assume": {"temp_allocator": "pool"}}, "android on arm64, with method_allocator=pool temp_allocator=pool"),
        ({"app": "cpp", "assume": {"packed_file": "on"}}, "cpp on arm64, with weight_cache=on packed_file=on"),
    ],
    ids=str,
)
def test_the_line_has_the_app_the_target_and_only_what_was_changed(options, line):
    row = assumed(PTE, **options)
    assert (row.line, row.executorch) == (line, "1.6")


def test_a_c_array_is_firmware_unless_it_calls_xnnpack():
    assert assumed(as_c_array(PTE)).line == "arm-runner on cortex-m"
    assert assumed(as_c_array(PTE), app="cpp").line == "cpp on arm64"
    assert assumed(as_c_array(CLASSIFIER)).line == "android on arm64"


def test_a_packed_file_needs_the_weight_cache():
    with pytest.raises(et_perfetto.InputError, match="a setting of the weight cache"):
        et_perfetto.load(PTE, assume={"packed_file": "on", "weight_cache": "off"})


def test_mapped_pages_are_shown_beside_the_total_and_locked_ones_in_it():
    mapped, locked = ram(PTE, app="android-llm"), ram(PTE, app="cpp-llm")
    assert locked.droppable_bytes is None and locked.total_bytes - mapped.total_bytes == mapped.droppable_bytes > 0
    rows = [row for row in report("provision", PTE, app="android-llm") if "can drop" in (row.note or "")]
    assert set(pick(rows, "part")) == {None} and sum(pick(rows, "size_bytes")) == mapped.droppable_bytes
    with et_perfetto.load(PTE, app="android-llm") as trace:
        assert "of mapped pages, which the system can drop" in " ".join(trace.summary().split())


def test_zephyr_holds_each_input_once_more():
    with et_perfetto.load(PTE) as trace:
        [inputs] = trace.query("SELECT sum(size_bytes) AS size_bytes FROM et_tensors WHERE kind = 'input'")
    assert ram(PTE, app="zephyr").total_bytes - ram(PTE, app="arm-runner").total_bytes == inputs.size_bytes


def test_no_other_app_is_named_where_all_need_about_the_same():
    assert ram(CLASSIFIER).other_app is None


def test_a_finished_trace_keeps_each_methods_peak(tmp_path):
    data = ram_samples.read_program("two_methods")
    trace = trace_bytes(tmp_path, data)
    for method in (None, "one", "many"):
        assert ram(trace, method=method) == ram(data, method=method)
