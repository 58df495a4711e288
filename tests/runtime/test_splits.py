"""The table of splits against the real runtime. scripts/check_splits.py does the same on emulated Arm cores."""

import probe_calls
import pytest
import split_trials
from wheels import RELEASE

from et_perfetto.model import splits

# Before 1.6, the weight cache frees constants that are still read, split or not. `check` warns of that.
SETTINGS = [each for each in split_trials.SETTINGS if RELEASE >= (1, 6) or not each["weight_cache"]]
# This CPU with each setting, and the lesser ones with one.
RUNS = [{"cpu": "host", **each} for each in SETTINGS] + [
    {"cpu": cpu, **SETTINGS[-1]} for cpu in probe_calls.native_cpus()[1:]
]


@pytest.fixture(scope="module")
def comparison():
    return split_trials.Comparison(split_trials.of_the_table())


@pytest.mark.parametrize("fact", splits.FACTS, ids=lambda fact: f"{fact.operators[0]} {fact.along.value}")
def test_each_operator_and_dtype_of_the_table_has_a_trial(fact):
    forms = [
        form
        for form in split_trials.forms()
        if form.operator in fact.operators and form.along is fact.along and form.dtypes <= fact.dtypes
        if split_trials.least_for(form) == fact.least
    ]
    assert {form.operator for form in forms} == set(fact.operators)
    assert {dtype for form in forms for dtype in form.dtypes} == fact.dtypes


def test_the_trials_have_results_worth_comparing(comparison):
    listed = {operator for fact in splits.FACTS for operator in fact.operators}
    assert listed - comparison.varied_operators() == {"aten::full_like.out"}


@pytest.mark.parametrize("how", RUNS, ids=lambda how: "-".join(map(str, how.values())))
def test_pieces_have_the_bits_of_the_whole(comparison, how):
    assert comparison.differences(**how) == []


def test_what_the_table_leaves_out_is_seen_to_differ():
    operators = {"aten::div.out", splits.XNNPACK + "depthwise_convolution"}
    forms = [form for form in split_trials.forms() if form.operator in operators and not split_trials.least_for(form)]
    differences = split_trials.Comparison([split_trials.trial(form, 1) for form in forms]).differences()
    assert {line.split()[0] for line in differences} == operators


def test_an_add_is_split_only_with_an_alpha_of_one():
    def least(**options):
        return splits.least_piece("aten::add.out", splits.Along.ELEMENTS, ["float32"], **options)

    assert (least(alpha=1), least(alpha=1.0), least(alpha=2), least()) == (1, 1, None, None)


def test_slices_joins_and_narrow_tables_keep_every_bit():
    copies = split_trials.Copies()
    assert [copies.differences(**how) for how in RUNS] == [[]] * len(RUNS)
