"""The page's flame graph in a real browser."""

import pytest
from pages import NARROW, show
from tabs import expect

from et_perfetto.units import format_duration, format_size


def choose(tab, resource):
    tab.click(f"#flame input[value={resource}]")


def frame(tab, name):
    return tab.locator(".frame", has_text=name).first


def share_of_width(tab, name):
    return frame(tab, name).bounding_box()["width"] / tab.locator(".frames").bounding_box()["width"]


def test_each_resource_has_the_total_of_its_report(tab, tmp_path, classifier):
    show(tab, tmp_path, classifier)
    totals = {row.part: row.size_bytes for row in classifier.report("provision")}
    time = sum(row.self_time_per_run for row in classifier.report("module_time"))
    for resource, root in (
        ("RAM", f"RAM: {format_size(totals['ram_total'])}"),
        ("Flash", f"Flash: {format_size(totals['flash_total'])}"),
        ("MACs", f"forward: {sum(row.macs for row in classifier.report('compute')):,}"),
        ("Time", f"forward: {format_duration(time, 'ns')}"),
    ):
        choose(tab, resource)
        expect(tab.locator("#flame .chosen")).to_have_text(root)


def test_a_click_zooms_in_and_out(tab, tmp_path, example):
    show(tab, tmp_path, example)
    choose(tab, "Time")
    times = {row.module: row.time_per_run for row in example.report("module_time")}
    whole = sum(row.self_time_per_run for row in example.report("module_time"))
    assert share_of_width(tab, "up2") == pytest.approx(times["up2"] / whole, abs=0.002)
    frame(tab, "up2").hover()
    expect(tab.locator("#tooltip")).to_contain_text(f"up2: {format_duration(times['up2'], 'ns')}")
    frame(tab, "up2").click()
    assert share_of_width(tab, "block") == pytest.approx(times["up2.block"] / times["up2"], abs=0.002)
    expect(tab.locator(".frame", has_text="up1")).to_have_count(0)
    frame(tab, "forward").click()
    expect(tab.locator(".frame", has_text="up1")).to_have_count(1)


def test_the_keyboard_reaches_every_module_however_thin(tab, tmp_path, example):
    tab.set_viewport_size(NARROW)
    show(tab, tmp_path, example)
    tab.focus("#flame input")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Tab", "ArrowDown"):
        tab.keyboard.press(key)
    said = []
    while (text := tab.locator("#flame .chosen").text_content()) not in said:
        said.append(text)
        expect(tab.locator(".frame.current")).to_be_in_viewport(ratio=0.5)
        tab.keyboard.press("ArrowRight")
    outermost = [row for row in example.report("module_time") if "." not in row.module and "(" not in row.module]
    assert outermost
    for row in outermost:
        assert any(each.startswith(f"{row.module}: {format_duration(row.time_per_run, 'ns')}, ") for each in said)

    for key, frames_above in (("Enter", 1), ("Escape", 0)):
        tab.keyboard.press(key)
        expect(tab.locator(".frame.above")).to_have_count(frames_above)
        expect(tab.locator("#flame .chosen")).to_have_text(said[-1])
