"""A dump in base64, as terminals, loggers and CI services pass it on."""

import base64
import json
import random
import textwrap

import pytest
from stored import unwrapped
from support import DUMP, PTE, ROOT

import et_perfetto
from et_perfetto.sources.executorch import runner_log

RUN = (ROOT / "tests" / "samples" / "inputs" / "loop.etdp").read_bytes()
DIGITS = base64.b64encode(RUN).decode()
COMMAND = f'echo "{DIGITS}" | base64 -d >etdump.bin'
# Each gives a line from its number and its text.
LOGGERS = {
    "plain": lambda n, text: text,
    "Zephyr": lambda n, text: f"\x1b[0m[00:00:{n % 60:02}.123,456] <inf> app: {text}\x1b[0m\r",
    "ESP-IDF": lambda n, text: f"\x1b[0;32mI ({7 * n}) runner: {text}\x1b[0m",
    "logcat": lambda n, text: f"12-25 10:00:00.{n:03}  4242  4242 I ExecuTorch: {text}",
    "Arduino": lambda n, text: f"10:00:00.{n:03} -> {text}",
    "RTT": lambda n, text: f"00> {text}\n",
    "GitHub": lambda n, text: f"build\tRun the board\t2025-01-01T10:00:00.{n:07}Z {text}",
    "GitLab": lambda n, text: f"\x1b[0K\x1b[?25l\x1b]0;job\x07{text}\x1b(B\x1b[m",
    "Docker": lambda n, text: json.dumps({"log": text + "\r\n", "stream": "stdout", "time": f"10:00:{n:03}"}),
    "cat -v": lambda n, text: f"^[[32m{text}^[[0m^M",
    "a long path": lambda n, text: f"I /home/runner/work/firmware/firmware/src/main.cpp:12] {text}",
    "no separator": lambda n, text: f"10:00:{n:03}{text}",
    "hexadecimal clock": lambda n, text: f"[{n * 2654435761 % (1 << 32):08x}] {text}",
    "continued": lambda n, text: f"{text} \\",
}


def cut(text, width):
    return [text[at : at + width] for at in range(0, len(text), width)]


def logged(lines, logger="plain"):
    return "".join(LOGGERS[logger](number, line) + "\n" for number, line in enumerate(lines))


def read(log):
    [found] = unwrapped(log if isinstance(log, bytes) else log.encode())
    return found


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize("text", [DIGITS, COMMAND], ids=["alone", "echo"])
def test_every_logger_at_every_width(text, logger):
    for width in (*range(60, 81), 1000, len(text)):
        assert read(logged(["boot", *cut(text, width), "done", "all is well"], logger)) == RUN, width


@pytest.mark.parametrize("logger", ["Zephyr", "logcat", "Arduino"])
def test_a_terminal_wraps_what_a_logger_wrote(logger):
    shown = logged(["boot", COMMAND, "done"], logger).replace("\x1b[0m", "").splitlines()
    for width in range(40, 100):
        assert read("\r\n".join(piece for line in shown for piece in cut(line, width))) == RUN, width


@pytest.mark.parametrize(
    "first",
    [b'{"board": "m55"}', b"[[1, 2]]", b"\x80\x03\xf8", b"\xff\xfe\0\xfc", b"<!-- log -->", b"/* {1", b"{128, 3}"],
)
def test_any_first_line(first):
    assert read(first + b"\n" + COMMAND.encode()) == RUN


def test_other_output_between_its_lines():
    lines = logged(cut(DIGITS, 64), "logcat").splitlines()
    lines.insert(5, "12-25 10:00:00.000   100   100 W wifi: no network")
    assert read("\n".join(lines)) == RUN


@pytest.mark.parametrize("dump", [RUN, RUN[4:]], ids=["sized", "unsized"])
def test_a_cut_dump_before_a_whole_one(dump):
    other, digits = (base64.b64encode(each).decode() for each in (DUMP.read_bytes(), dump))
    for earlier in (other[:999], digits[:999], digits[:18]):
        for between in ("\n*** Booting ***\n", "\nready\n", ""):
            assert read(f'echo "{earlier}{between}echo "{digits}" | base64 -d') == dump


def test_an_earlier_dump_does_not_stand_in_for_a_cut_one():
    later = base64.b64encode(DUMP.read_bytes()).decode()[:999]
    with pytest.raises(et_perfetto.InputError, match=r"on line 3 is truncated.*Delete it"):
        read(f"{COMMAND}\nreset\n{later}")
    assert read(f"{COMMAND}\nreset\n{DIGITS[:999]}") == RUN


@pytest.mark.parametrize("logger", ["plain", "Zephyr", "Docker"])
@pytest.mark.parametrize("text", [DIGITS, COMMAND], ids=["alone", "echo"])
def test_a_damaged_dump_never_gives_other_bytes(text, logger):
    generator, refused = random.Random(0), 0
    for _ in range(100):
        lines = cut(text, 64)
        at, column = generator.randrange(1, len(lines) - 2), generator.randrange(1, 60)
        line = lines[at]
        lines[at : at + 1] = generator.choice(
            [
                [],
                [line, line],
                [line, "tick"],
                [line[:column]],
                [line[:column] + line[column + 1 :]],
                [f"{line[:column]}?{line[column + 1 :]}"],
                [f"{line[:column]}I [irq] woke up", line[column:]],
            ]
        )
        try:
            assert read(logged([*lines, "done", "sha1 " + "ab" * 20], logger)) == RUN
        except et_perfetto.InputError as error:
            refused += "damaged" in str(error)
    assert refused > 80


def test_the_rest_of_a_buffer_may_follow():
    for rest in (bytes(12), random.Random(0).randbytes(3000)):
        assert read(textwrap.fill(base64.b64encode(RUN + rest).decode(), 76)).startswith(RUN)


def test_a_damaged_log_in_a_folder_is_not_passed_over(tmp_path):
    (tmp_path / "model.pte").write_bytes(PTE.read_bytes())
    (tmp_path / "serial.txt").write_text(COMMAND[:999])
    with pytest.raises(et_perfetto.InputError, match=r"serial\.txt.*truncated"):
        et_perfetto.load(tmp_path)


def test_a_figure_that_a_terminal_split_is_left_out():
    log = "method_allocator_planned: 40\r\n10:00 -> 000 bytes\r\nmethod_allocator_input: 16 bytes\r\n"
    assert runner_log.read(log) == {"method_allocator_input": 16}


@pytest.mark.parametrize("piece", [DIGITS[:16], DIGITS[:16] + "\n", 'echo "', "\x1b[", "\x1b]", "A ", "\n", "A\n", " "])
def test_a_hostile_log_is_scanned_once(piece):
    """Scanning the rest again from each piece would take hours."""
    with pytest.raises(et_perfetto.InputError):
        et_perfetto.load((DIGITS[:64] + "\n" + piece * (150_000 // len(piece)) + "!").encode())
