"""`generate_memory_trace`, beside ExecuTorch's own."""

import inspect
import json
from collections import Counter

import exports
import pytest
from executorch.util.activation_memory_profiler import generate_memory_trace as upstream
from support import pick, report

import et_perfetto


def write(function, tmp_path, name="cnn", **options):
    path = tmp_path / f"{function.__module__}.json"
    function(exports.manager(name), str(path), **options)
    return path, json.loads(path.read_text())["traceEvents"]


def peak(events):
    per_step = Counter()
    for event in events:
        per_step[event["tid"]] += event["dur"]
    return max(per_step.values())


def test_it_takes_upstreams_arguments():
    def arguments(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    assert arguments(et_perfetto.generate_memory_trace) == [
        *arguments(upstream),
        ("force", False),
        ("source_text", False),
    ]


@pytest.mark.parametrize("offsets", [False, True])
def test_json_has_upstreams_layout(tmp_path, offsets):
    _, ours = write(et_perfetto.generate_memory_trace, tmp_path, enable_memory_offsets=offsets)
    _, theirs = write(upstream, tmp_path, enable_memory_offsets=offsets)

    def tensors(events):
        return {(e["pid"], e["dur"], offsets and e["ts"], e["args"]["op_name"], e["args"]["fqn"]) for e in events}

    assert (set(ours[0]), set(ours[0]["args"])) == (set(theirs[0]), set(theirs[0]["args"]))
    assert tensors(ours) == tensors(theirs)
    assert peak(ours) == peak(theirs)


def test_metadata_can_be_left_out(tmp_path):
    _, events = write(et_perfetto.generate_memory_trace, tmp_path, ommit_metadata=True)
    assert all(event["args"] == {} for event in events)


def test_any_other_name_gets_the_native_trace_even_when_fully_delegated(tmp_path):
    manager = exports.manager("cnn", xnnpack=True)
    et_perfetto.generate_memory_trace(manager, tmp_path / "memory")
    assert pick(report("peak_usage", tmp_path / "memory"), "planned_bytes") == [exports.planned_sizes(manager)[1]]


@pytest.mark.parametrize("function", [upstream, et_perfetto.generate_memory_trace])
@pytest.mark.parametrize("options", [{}, {"enable_memory_offsets": True}, {"ommit_metadata": True}])
def test_the_json_is_an_input(tmp_path, function, options):
    path, events = write(function, tmp_path, **options)
    assert pick(report("peak_usage", path), "planned_bytes", "peak_live_bytes") == [(None, peak(events))]
    tensors, planned = report("tensors", path), report("tensors", exports.manager("cnn"))
    assert sorted(pick(tensors, "size_bytes")) == sorted(pick(planned, "size_bytes"))
    assert set(pick(tensors, "offset")) == (
        set(pick(planned, "offset")) if "enable_memory_offsets" in options else {None}
    )


def test_something_else_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match="to_executorch"):
        et_perfetto.generate_memory_trace(object(), tmp_path / "memory.json")
