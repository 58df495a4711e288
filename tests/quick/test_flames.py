"""The figures of the page's flame graphs, beside those of the reports."""

import json
import re
from collections import Counter

import pytest
from support import CORPUS, SAMPLES, needs_corpus

import et_perfetto


def graphs(trace):
    """The root frame of each, by its resource and its name."""
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', trace.html())[1])
    return {(each["resource"], each["root"][0]): each["root"] for each in data["flames"]}


def own_amounts(frame, path=()):
    """By module and part, what lies in no module further down."""
    _, amount, _, _, children = frame
    assert sum(child[1] for child in children) == amount
    found = Counter()
    for child in children:
        name, amount, _, colour, named = child
        assert amount > 0 and sum(each[1] for each in named) <= amount
        found.update(own_amounts(child, (*path, name)) if colour is None else {(".".join(path), name): amount})
    return found


def by_module(frame, *parts):
    found = Counter()
    for (module, part), amount in own_amounts(frame).items():
        if module != "(no module)" and (part in parts or not parts):
            found[module] += amount
    return found


def of_report(rows, column):
    found = Counter()
    for row in rows:
        if row.module not in (None, "(unknown)", "(inserted by the backend)") and row[column]:
            found["" if row.module == "(top level)" else row.module] += row[column]
    return found


def assert_totals_agree(trace):
    roots, summary = graphs(trace), trace.overview()
    wholes = {("RAM", "RAM"): summary.ram.total_bytes, ("Flash", "Flash"): summary.flash.total_bytes}
    wholes |= {("RAM", each.title): each.peak_live_bytes for each in summary.buffers if each.buffer == "device"}
    wholes |= {("MACs", each.method): each.macs for each in summary.work}
    if summary.gpu:
        wholes["Time", "GPU time"] = sum(row.device_time for row in trace.report("device_time"))
    for row in () if summary.gpu else trace.report("module_time"):
        key = "Time", f"{row.method} {row.phase}" if row.phase else row.method
        wholes[key] = wholes.get(key, 0) + (row.self_time if row.self_time_per_run is None else row.self_time_per_run)
    assert {key: sum(own_amounts(root).values()) for key, root in roots.items()} == {
        key: whole for key, whole in wholes.items() if whole
    }
    return roots


@pytest.mark.slow
def test_each_module_has_its_figures_of_the_reports(classifier):
    roots = assert_totals_agree(classifier)
    ram, report = roots["RAM", "RAM"], classifier.report
    assert by_module(ram, "arenas", "delegate workspace") == of_report(report("peak_by_module"), "size_bytes")
    assert by_module(ram, "packed weights") == of_report(report("layers"), "packed_bytes")
    assert by_module(ram, "delegate tables") == of_report(report("layers"), "table_bytes")
    assert by_module(roots["Flash", "Flash"]) == of_report(report("weights"), "size_bytes")
    assert by_module(roots["MACs", "forward"]) == of_report(report("compute"), "macs")
    assert by_module(roots["Time", "forward"]) == of_report(report("module_time"), "self_time_per_run")
    assert len(by_module(ram)) > 5


@pytest.mark.slow
def test_constants_that_the_loader_copies_lie_under_their_modules(example):
    ram = assert_totals_agree(example)["RAM", "RAM"]
    assert by_module(ram, "file copy") == of_report(example.report("weights"), "size_bytes") != {}


@pytest.mark.slow
@pytest.mark.parametrize("sample", ["two_methods", "layers_used_twice"])
@pytest.mark.parametrize(("cache", "shared"), [("on", "shared"), ("off", "separate")])
def test_what_is_shared_stands_once(sample, cache, shared):
    assume = {"weight_cache": cache, "workspace": shared, "arenas": shared}
    with et_perfetto.load(SAMPLES / f"ram/{sample}.pte.gz", assume=assume) as trace:
        parts = assert_totals_agree(trace)["RAM", "RAM"][4]
    told_apart = {name for name, amount, _, _, named in parts if sum(each[1] for each in named) == amount}
    assert told_apart >= {"arenas", "packed weights"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    ["inputs/gpu.json", "inputs/npu.pte", "inputs/linear.ptd", "v1-timed.pftrace.gz", "v2-profile.pftrace.gz"],
)
def test_other_inputs_add_up(source):
    with et_perfetto.load(SAMPLES / source) as trace:
        assert assert_totals_agree(trace)


@pytest.mark.slow
@needs_corpus
@pytest.mark.parametrize("name", ["xnnpack/encoder_f32", "xnnpack/gated_qb4", "runs/multimethod", "runs/control"])
def test_the_corpus_adds_up(name):
    with et_perfetto.load(*(CORPUS / f"{name}.{suffix}" for suffix in ("pte", "etdump", "etrecord"))) as trace:
        assert assert_totals_agree(trace)
