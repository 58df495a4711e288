"""Tables in a terminal of any width."""

import fcntl
import os
import re
import struct
import subprocess
import termios
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from support import COMMAND, SAMPLES, cli

import et_perfetto
from et_perfetto.present import tables
from et_perfetto.query.table import ResultTable

UNSOUND = SAMPLES / "inputs/cond_twice.pte"
FIGURE = re.compile(r"(?<![\w.,])\d[\d,.]*\d(?: [num]?s\b)?")
TEXTS = st.text("ab_. 漢", max_size=90)
NUMBERS = st.integers(1000, 10**11)


def widest(text):
    return max(map(cell_len, text.splitlines()))


def in_terminal(columns, *arguments):
    screen, side = os.openpty()
    fcntl.ioctl(side, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    with (
        subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=side, env=environment),
        open(screen, "rb", 0) as read,
    ):
        os.close(side)
        output = b""
        try:
            while piece := read.read(4096):
                output += piece
        except OSError:
            pass  # Linux reports the end so.
    return output.decode().replace("\r\n", "\n")


@given(st.lists(st.sampled_from([TEXTS, NUMBERS]), min_size=1, max_size=12), st.integers(20, 200), st.data())
def test_any_table_fits_and_keeps_its_numbers_whole_and_all_its_text(kinds, width, data):
    rows = data.draw(st.lists(st.tuples(*kinds), min_size=1, max_size=4))
    table = ResultTable(tuple(f"{'x' * (index + 1)}_time" for index in range(len(kinds))), rows)
    whole, narrow = tables.render(table, "table"), tables.render(table, "table", width=width)
    assert widest(narrow) <= width
    assert Counter(re.findall(r"\d+,[\d,]+", narrow)) == Counter(re.findall(r"\d+,[\d,]+", whole))
    assert all(narrow.count(letter) == whole.count(letter) for letter in "ab漢")
    assert narrow == whole or widest(whole) > width


@pytest.mark.slow
def test_every_report_fits_and_loses_no_figure(classifier):
    for report in et_perfetto.reports():
        rows = classifier.report(report.name)
        figures = Counter(FIGURE.findall(rows.format(limit=3)))
        for width in (40, 80, 120):
            narrow = rows.format(limit=3, width=width)
            assert widest(narrow) <= width, report.name
            assert not figures - Counter(FIGURE.findall(narrow)), (report.name, width)


def test_a_narrow_summary_loses_no_figure(example):
    narrow = example.summary(width=44)
    assert widest(narrow) <= 44
    for word in ("13 calls", "88%", "modelled", "float32[1, 16, 64, 64]", "up1.grow"):
        assert word in narrow


@pytest.mark.slow
def test_only_a_table_in_a_terminal_is_wrapped():
    piped = cli("report", "overlaps", UNSOUND, env={"COLUMNS": "80"}).stdout
    assert widest(piped) > 300 and widest(in_terminal(80, "report", "overlaps", UNSOUND)) <= 80
    as_csv = ("report", "overlaps", UNSOUND, "--format", "csv")
    assert in_terminal(80, *as_csv) == cli(*as_csv).stdout
