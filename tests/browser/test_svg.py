"""The static picture, as a real browser draws it."""

import pytest
from builders import single, tensor
from pages import CLASSIFIER, SAMPLES, contrast, gpu_profile, overprinted
from support import PTE

import et_perfetto

EDGES = """(texts) => texts.map((text) => {
    const { left, right, top, bottom } = text.getBoundingClientRect();
    // A line's box has room above and below its letters.
    return { text: text.textContent, left, right, top: top + 2, bottom: bottom - 2 };
})"""
STYLE = "(element, name) => getComputedStyle(element)[name].match(/\\d+/g).map(Number)"


def long_names():
    names = [f"{'W' * 70}{index}.{'模' * 30}.state" for index in range(8)]
    values = [tensor(64 * index, 64, name=name) for index, name in enumerate(names)]
    return single(values, [("aten::add_", [n], n) for n in range(8)], arenas=[512], inputs=[], name="M" * 200)


@pytest.mark.parametrize(
    ("source", "budgets"),
    [
        (lambda: PTE.parent, {1: 606_208}),
        (lambda: CLASSIFIER, {"ram": 1, "workspace": 4_000_000}),
        (lambda: SAMPLES / "inputs/cond_twice.pte", {}),
        (lambda: gpu_profile([0, 4]), {"cuda:0": "1GiB"}),
        (long_names, {1: 500}),
    ],
    ids=["budget on the arena's line", "workspace", "conflicts", "profile", "long names"],
)
def test_labels_are_whole_and_apart(page, source, budgets):
    with et_perfetto.load(source()) as trace:
        page.set_content(trace.svg(budgets=budgets, colour_by="module"))
    texts, frame = page.locator("text").evaluate_all(EDGES), page.locator("svg").bounding_box()
    assert not overprinted(texts)
    assert all(frame["x"] <= text["left"] and text["right"] <= frame["x"] + frame["width"] for text in texts)


@pytest.mark.parametrize("colouring", ["kind", "module", "operator"])
def test_tensors_have_the_legends_colours(page, example, colouring):
    page.set_content(example.svg(colour_by=colouring))
    paints = "(all) => all.map(getComputedStyle).map((style) => [style.fill, style.opacity, style.fillOpacity].join())"
    assert set(page.locator(".tensor").evaluate_all(paints)) == set(page.locator(".key").evaluate_all(paints))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_budget_line_stands_out(page, example, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_content(example.svg(budgets={1: "560KiB"}))
    assert (
        contrast(page.locator(".budget").evaluate(STYLE, "stroke"), page.locator(".paper").evaluate(STYLE, "fill"))
        > 4.5
    )


@pytest.mark.parametrize(
    ("source", "budgets"),
    [(gpu_profile([0, 4]), {"cuda:0": "1.5GiB"}), (PTE, {1: "700KiB"})],
    ids=["profile", "program"],
)
def test_a_budget_that_is_met_lies_above_all_else(page, source, budgets):
    with et_perfetto.load(source) as trace:
        page.set_content(trace.svg(budgets=budgets))
    budget = page.locator(".budget").bounding_box()["y"]
    assert all(budget < drawn.bounding_box()["y"] for drawn in page.locator(".tensor, .curve").all())
