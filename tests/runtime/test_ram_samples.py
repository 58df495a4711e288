"""The figures in samples/ram, against the runtime that is installed."""

import pytest
import ram_probe
import ram_samples
from ram_samples import SETUPS, TOLERANCE_BYTES, Figures


def test_this_host_measures_what_is_stored_for_its_target(tmp_path, monkeypatch):
    """So the figures are not stale, and the probe hides from XNNPACK all that sets this CPU apart."""
    target = ram_probe.require_host_target()
    # The runtime keeps the path on its heap.
    monkeypatch.chdir(tmp_path)
    for sample in (each for each in ram_samples.samples() if each.target == target.value):
        (tmp_path / "model.pte").write_bytes(ram_samples.read_program(sample.program))
        real, stored = Figures.of(ram_probe.measure("model.pte", **SETUPS[sample.setup]._asdict())), sample.figures
        # The C++ library's own containers may grow otherwise in another release.
        heap, peak = (pytest.approx(size, abs=TOLERANCE_BYTES) for size in (stored.heap, stored.peak_heap))
        if ram_probe.installed_release() != ram_samples.release():
            stored = stored._replace(method_allocator=real.method_allocator)
            # Before 1.6, the weight cache frees constants that later releases keep.
            heap, peak = (real.heap, real.peak_heap) if SETUPS[sample.setup].weight_cache else (heap, peak)
        assert real == stored._replace(heap=heap, peak_heap=peak), sample[:3]
