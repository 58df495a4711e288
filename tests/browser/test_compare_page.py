"""The page of `compare`, in a real browser."""

import pytest
from playwright.sync_api import expect
from support import ROOT

import et_perfetto


@pytest.mark.parametrize("width", [390, 1280])
def test_every_figure_is_under_its_variant_and_can_be_reached(page, tmp_path, width):
    compared = et_perfetto.compare({"fp32": ROOT / "examples/xnnpack", "int8": ROOT / "examples/xnnpack_int8"})
    compared.html(tmp_path / "compare.html")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "compare.html").as_uri())
    expect(page.locator("thead th")).to_have_text(["fp32", "int8", "together"])
    cells = page.locator("tbody tr").nth(1).locator("td")
    for cell, name in zip(cells.all(), ("fp32", "int8", "together"), strict=True):
        cell.scroll_into_view_if_needed()
        expect(cell).to_be_in_viewport()
        expect(cell).to_have_attribute("title", f"{compared[0][name]:,} bytes")
    assert len({round(cell.bounding_box()["width"]) for cell in cells.all()}) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
