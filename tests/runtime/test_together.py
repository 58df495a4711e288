"""The last column of `compare`, against real Modules in one process."""

import itertools

import exports
import pytest
import ram_probe
import torch
from torch import nn

import et_perfetto


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The first two have one backbone. The third shares nothing, and is mostly weights."""
    torch.manual_seed(0)
    folder, backbone = tmp_path_factory.mktemp("together"), [nn.Conv2d(3, 64, 3), nn.Conv2d(64, 128, 3)]
    models = {
        "small": (nn.Sequential(*backbone, nn.Conv2d(128, 4, 1)), torch.randn(1, 3, 24, 24)),
        "large": (nn.Sequential(*backbone, nn.Conv2d(128, 8, 1)), torch.randn(1, 3, 40, 40)),
        "other": (nn.Sequential(nn.Linear(256, 512), nn.Linear(512, 8)), torch.randn(16, 256)),
    }
    for name, (model, example) in models.items():
        exports.lowered(model, example, xnnpack=True).save(str(folder / f"{name}.pte"))
    return [folder / f"{name}.pte" for name in models]


@pytest.mark.parametrize("loader", ["file", "mmap"])
@pytest.mark.parametrize("weight_cache", [False, True])
def test_an_app_holds_the_total_and_its_worst_order_reaches_the_peak(programs, weight_cache, loader):
    release = "{}.{}".format(*ram_probe.installed_release())
    assume = {"weight_cache": "on" if weight_cache else "off", "loader": loader, "threads": 1, "executorch": release}
    total, peak, *_ = et_perfetto.compare(
        *programs, target=ram_probe.require_host_target().value, app="cpp", assume=assume
    )
    measured = [
        ram_probe.measure_module(first, more=rest, weight_cache=weight_cache, loader=loader, load_first=load_first)
        for first, *rest in itertools.permutations(programs)
        for load_first in (False, True)
    ]
    assert all(total.together == pytest.approx(each.held_bytes, rel=0.02) for each in measured)
    assert 0.99 <= peak.together / max(each.peak_bytes for each in measured) <= 1.05
    assert total.together < 0.9 * (total.small + total.large + total.other)
