"""Numbers as people type them, in countries that use the comma either way."""

from fractions import Fraction

import pytest
from support import PTE, assert_refused, cli

from et_perfetto import InputError
from et_perfetto.quantities import parse_percent, parse_rate, parse_size


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_size, "524,288", 524288),
        (parse_size, "524,288 B", 524288),
        (parse_size, "1,048,576KB", 1048576000),
        (parse_size, "1.500MB", 1500000),
        (parse_size, "1.500e3", 1500),
        (parse_size, "471859.2", 471859),
        (parse_size, 524.288, 524),
        (parse_size, "0.0", 0),
        (parse_rate, "32,768", 32768),
        (parse_rate, "32.768kHz", 32768),
        (parse_rate, 32.5, Fraction(65, 2)),
        (parse_percent, "0.500 %", Fraction(1, 200)),
    ],
)
def test_one_reading(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (parse_size, "0,512MB", "ambiguous: it can mean 0.512MB or 512MB"),
        (parse_size, "1,500 MiB", "1.5 MiB or 1500 MiB"),
        (parse_size, "0,512", "ambiguous"),
        (parse_size, "512.000", "512 or 512000"),
        (parse_size, "0.05", "5%"),
        (parse_size, 0.05, "5%"),
        (parse_size, "9" * 5000, "not a size"),
        (parse_rate, "32,768kHz", "ambiguous"),
        (parse_rate, "32.768", "ambiguous"),
        (parse_percent, "2,500%", "2.5% or 2500%"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:12],
)
def test_two_readings_are_refused(parse, text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


def test_an_ambiguous_budget_does_not_pass():
    assert_refused(cli("check", PTE, "--budget", "1=0,512MB"), "ambiguous")
