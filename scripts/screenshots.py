"""Takes the README's pictures, with the `benchmark` extra. Given a folder, it puts others there to judge the design."""

import dataclasses
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "tests" / "helpers"), str(ROOT / "benchmarks")]

import browsers  # noqa: E402
from measure import WORKLOADS  # noqa: E402

import et_perfetto  # noqa: E402
from et_perfetto.present import map_data, svg  # noqa: E402


def page_picture(browser, source, picture, scheme="light", height=1500, **options):
    with tempfile.TemporaryDirectory() as folder, et_perfetto.load(source) as trace:
        trace.html(Path(folder, "page.html"), **options)
        tab = browser.new_page(viewport={"width": 1400, "height": height}, color_scheme=scheme)
        tab.goto(Path(folder, "page.html").as_uri())
        tab.wait_for_timeout(500)
        tab.screenshot(path=picture)


def ui_picture(browser, picture, *arguments):
    with browsers.serving(*arguments, "--offline", "--port", 0) as (_, url):
        tab = browser.new_page(viewport={"width": 1400, "height": 1130})
        tab.goto(url)
        tab.wait_for_selector("td")
        tab.wait_for_timeout(500)
        tab.keyboard.press("Control+b")
        tab.wait_for_timeout(1500)
        tab.screenshot(path=picture)


def before_and_after_picture(browser, picture):
    import full_size_models

    WORKLOADS.mkdir(exist_ok=True)
    before = full_size_models.whisper_encoder(WORKLOADS) / "model.pte"
    with tempfile.TemporaryDirectory() as folder:
        arena, *_ = et_perfetto.optimize(before, output=Path(folder, "small.pte"), split=True)
        after = Path(folder, "small.pte").read_bytes()
    panels = []
    for title, program in (("As exported", before), ("After optimize --split", after)):
        with et_perfetto.load(program) as trace:
            largest, *_ = map_data.build(trace._session)
        to_one_scale = dataclasses.replace(largest, title=title, extent=arena.before_bytes)
        panels.append(svg.draw([to_one_scale]))
    tab = browser.new_page(viewport={"width": 1240, "height": 400})
    tab.set_content(f"<main>{''.join(panels)}</main>")
    tab.locator("main").screenshot(path=picture)


def other_models():
    import exports
    import models
    import torch
    import workloads

    functions = {f"method_{n}": models.Function(lambda x, n=n: x.repeat(n + 1, 1).sin().sum(0)) for n in range(29)}
    yield "three_arenas", exports.export("cnn", memory_planning_pass=exports.ThreeArenas())
    yield "llama", workloads.llama_manager(4)
    yield "29_methods", exports.lower({name: torch.export.export(f, models.matrix()) for name, f in functions.items()})
    yield "training", workloads.training_profile(3)


def main():
    with browsers.chromium(browsers.find_chromium()) as browser:
        page_picture(browser, ROOT / "examples/xnnpack", ROOT / "docs/images/memory-map.png", budgets={"ram": "4MiB"})
        ui_picture(browser, ROOT / "docs/images/perfetto-ui.png", ROOT / "examples/xnnpack")
        before_and_after_picture(browser, ROOT / "docs/images/optimize.png")
        for folder in map(Path, sys.argv[1:2]):
            for name, source in other_models():
                trace = et_perfetto.convert(source, output=folder / f"{name}.pftrace")
                page_picture(browser, trace, folder / f"{name}-page.png", "dark")
                ui_picture(browser, folder / f"{name}-ui.png", trace)


if __name__ == "__main__":
    main()
