"""A program written back into the C text that it came from."""

import contextlib
import gzip
import io
import random
import shutil
import subprocess

import pytest
from support import ROOT, assert_refused, cli

import et_perfetto
from et_perfetto.errors import FormatError, InputError
from et_perfetto.rewrite.files import c_header
from et_perfetto.sources.opening import inputs

OLD = (ROOT / "tests" / "samples" / "inputs" / "lists.pte").read_bytes()
# No padding takes up what `optimize` adds to it.
GROWS = ROOT / "tests" / "samples" / "inputs" / "no_segments.pte"
SHORTER = OLD[:-301]
# It takes several chunks to write.
LONGER = OLD + random.Random(0).randbytes(150_001)


def numbers(data, spell="0x{:02x}".format, per_line=12, separator=", ", line_separator=",\n  "):
    texts = list(map(spell, data))
    return line_separator.join(separator.join(texts[at : at + per_line]) for at in range(0, len(texts), per_line))


# Each gives the whole text for some bytes, so it is also the truth for what should be written.
STYLES = {
    "xxd": lambda data: f"unsigned char m[] = {{\n  {numbers(data)}\n}};\nunsigned int m_len = {len(data)};\n",
    "arm": lambda data: (
        "__attribute__((aligned(16))) const unsigned char m[] = {\n"
        f"{numbers(data, per_line=32, line_separator=', ' + chr(10))}, }};\n"
    ),
    "windows": lambda data: (
        f"// Size: see below\n#define MODEL_SIZE ({len(data)}u) // of m\nextern const char m[{len(data)}];\n"
        f"const char m[MODEL_SIZE] = {{ // the model\n\t"
        f"{numbers(data, '0x{:02X}'.format, 16, ',', ',' + chr(10) + chr(9))},\n}};"
    ).replace("\n", "\r\n"),
    "one line": lambda data: f"char m[{len(data)}]={{{numbers(data, str, len(data), ',')}}};",
    "signed": lambda data: (
        f"enum {{ m_len = 0x{len(data):08x} }};\n"
        f"signed char m[] = {{\n  {numbers(data, lambda byte: str(byte - 256 * (byte > 127)))}}};"
    ),
    "short hex": lambda data: (
        f"#define N {len(data)}\nunsigned char m[N] = {{{numbers(data, '0X{:x}U'.format, 1)}}};"
        f"const long M_LEN = (long){len(data)}L;"
    ),
    "other sizes": lambda data: (
        f"#define ARENA_SIZE {len(OLD)}0\nint shape[] = {{1, 2 * 3}}, id_{len(OLD)};\nfloat scale = 0.{len(OLD)};\n"
        f"char m[] = {{\n  {numbers(data)}}};\nconst int m_size = sizeof m;"
    ),
    "two copies": lambda data: (
        f"#ifdef FAST\nchar m[] = {{\n  {numbers(data)}}};\n#else\n"
        f"char m[{len(data)}] = {{\n  {numbers(data)}}};\n#endif\n"
    ),
}


def opened(content, stack):
    [found] = inputs.open_all([content], stack)
    return found


def rewritten(content, data):
    sink = io.BytesIO()
    with contextlib.ExitStack() as stack:
        c_header.write(opened(content, stack).c_source, io.BytesIO(data), sink)
    return sink.getvalue()


@pytest.mark.parametrize("data", [OLD, SHORTER, LONGER], ids=["same", "shorter", "longer"])
@pytest.mark.parametrize("style", STYLES)
def test_the_text_is_what_its_tool_would_have_written(style, data):
    text = rewritten(STYLES[style](OLD).encode(), data)
    assert text == STYLES[style](data).encode()
    with contextlib.ExitStack() as stack:
        assert opened(text, stack).data() == data


@pytest.mark.parametrize("style", STYLES)
def test_a_template_longer_than_the_sample_of_its_style(style):
    padded = OLD + LONGER[:40_000]
    assert rewritten(STYLES[style](padded).encode(), LONGER) == STYLES[style](LONGER).encode()


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize("style", STYLES)
def test_the_compiler_reads_the_same_bytes(style, tmp_path):
    data = LONGER[:9000]
    (tmp_path / "model.h").write_bytes(rewritten(STYLES[style](OLD).encode(), data))
    main = '#include <stdio.h>\n#include "model.h"\nint main(void) { return !fwrite(m, sizeof m, 1, stdout); }\n'
    (tmp_path / "main.c").write_text(main)
    subprocess.run(["cc", "-Werror", "-Wno-overflow", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout == data


def test_wrapped_text_comes_out_plain():
    text = STYLES["xxd"](OLD)
    for content in (gzip.compress(text.encode()), text.encode("utf-16"), gzip.compress(text.encode("utf-16"))):
        assert rewritten(content, SHORTER) == STYLES["xxd"](SHORTER).encode()
    with contextlib.ExitStack() as stack:
        assert opened(gzip.compress(OLD), stack).c_source is None


def test_bare_numbers_and_comments_on_each_line():
    assert rewritten(f"  {numbers(OLD)}\n".encode(), SHORTER) == f"  {numbers(SHORTER)}\n".encode()
    commented = numbers(OLD, line_separator=", // [1, 2]} text\r\n")
    plain = numbers(SHORTER, line_separator=",\r\n")
    text = rewritten(f"char m[] = {{\r\n{commented} // end}}\r\n}};".encode(), SHORTER)
    assert text == f"char m[] = {{\r\n{plain}\r\n}};".encode()


def test_a_length_that_leaves_out_a_final_zero_is_updated():
    text = f"char m[] = {{\n  {numbers(OLD + bytes(1))}\n}};\nint m_len = {len(OLD)};"
    assert rewritten(text.encode(), SHORTER).endswith(b"m_len = %d;" % len(SHORTER))


@pytest.mark.parametrize("length", [str(len(OLD) + 8), "CAPACITY", "4 * 1024"])
def test_an_array_of_fixed_capacity_is_never_overfilled(length):
    text = f"char m[{length}] = {{\n  {numbers(OLD)}}};".encode()
    assert rewritten(text, SHORTER).startswith(f"char m[{length}]".encode())
    with pytest.raises(FormatError, match="may not hold"):
        rewritten(text, LONGER)


SIZE = len(OLD)
IN_DOUBT = [
    f"const size_t network_model_size = {SIZE};",
    f"const struct blob model = {{ m, {SIZE} }};",
    f"int tensor_arena_size = {SIZE};",
    f"#define BYTES 0x{SIZE:08X}UL",
    f"auto n = 0{SIZE:o}u;",
    f"auto n = 0b{SIZE:b};",
    f"auto n = {SIZE:_}uz;".replace("_", "'"),
    f"load(m, {SIZE // 16} * 16);",
    f"int m_len = ({SIZE // 4 - 1} + 1) << 2;",
    f"// {SIZE:,} bytes",
    f"/* {SIZE}B */",
    f'const char *about = "size={SIZE}";',
]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("line", IN_DOUBT)
def test_the_old_size_is_refused_where_it_stands_unless_it_is_still_the_size(line, ending):
    text = f"{STYLES['xxd'](OLD)}{line}\n".replace("\n", ending).encode()
    for data in (SHORTER, LONGER):
        with pytest.raises(FormatError, match=r"sizeof.*\.pte as the output") as refusal:
            rewritten(text, data)
        assert f"line {len(text.splitlines())} (`{line}`)" in refusal.value.cause
    assert rewritten(text, OLD) == text


def test_every_line_in_doubt_is_named_with_those_inside_the_braces():
    text = f"#define A {SIZE}\nchar m[] = {{ // {SIZE} bytes\n{numbers(OLD, per_line=SIZE)}\n/* {SIZE} */ }};"
    with pytest.raises(FormatError, match=r"line 1 .* lines 2, 4\."):
        rewritten(text.encode(), SHORTER)


def test_a_length_without_the_final_zeros_is_in_doubt_too():
    text = f"char m[] = {{\n  {numbers(OLD + bytes(3))}\n}};\nint used = {SIZE};"
    with pytest.raises(FormatError, match="int used"):
        rewritten(text.encode(), SHORTER)


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("xxd")), reason="there is no C compiler or no xxd")
@pytest.mark.parametrize(("flags", "array", "length"), [([], "m_pte", "m_pte_len"), (["-C"], "M_PTE", "M_PTE_LEN")])
def test_firmware_built_on_an_optimized_xxd_header_gets_the_whole_program(flags, array, length, tmp_path):
    model = shutil.copy(GROWS, tmp_path / "m.pte")
    subprocess.run(["xxd", "-i", *flags, "m.pte", "old.h"], cwd=tmp_path, check=True)
    et_perfetto.optimize(tmp_path / "old.h", output=tmp_path / "new.h")
    et_perfetto.optimize(model, output=tmp_path / "new.pte")
    main = f'#include <stdio.h>\n#include "new.h"\nint main(void) {{ return !fwrite({array}, {length}, 1, stdout); }}\n'
    (tmp_path / "main.c").write_text(main)
    subprocess.run(["cc", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    built_in = subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout
    assert built_in == (tmp_path / "new.pte").read_bytes() and len(built_in) != model.stat().st_size


def test_optimize_writes_no_header_whose_length_is_in_doubt(tmp_path):
    model = GROWS.read_bytes()
    (tmp_path / "old.h").write_text(f"struct blob b = {{ m, {len(model)} }};\nchar m[] = {{{numbers(model)}}};")
    assert_refused(cli("optimize", tmp_path / "old.h", "-o", tmp_path / "new.h"), "old.h", "line 1 (`struct blob b")
    assert [each.name for each in tmp_path.iterdir()] == ["old.h"]
    assert cli("optimize", tmp_path / "old.h", "-o", tmp_path / "new.pte").returncode == 0


def test_a_lost_comma_does_not_join_two_numbers():
    front, _, last = STYLES["one line"](OLD).rpartition(",")
    with pytest.raises(InputError, match="not a byte"):
        rewritten(f"{front} {last}".encode(), OLD)
