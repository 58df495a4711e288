"""C and C++ as people and their tools write it, held against what a compiler makes of it."""

import io
import random
import shutil
import subprocess

import pytest
from stored import unwrapped
from support import PTE, ROOT, pick, report

import et_perfetto
from et_perfetto.errors import FormatError
from et_perfetto.rewrite.files import c_header

SAMPLES = ROOT / "tests" / "samples" / "inputs"
MODEL = (SAMPLES / "lists.pte").read_bytes()
MODEL += bytes(-len(MODEL) % 16)
OTHER = MODEL[:64] + random.Random(0).randbytes(5008)
needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")


def elements(data, spell="0x{:02x}".format, width=1, signed=False, per_line=16):
    values = [int.from_bytes(data[at : at + width], "little", signed=signed) for at in range(0, len(data), width)]
    return [", ".join(map(spell, values[at : at + per_line])) for at in range(0, len(values), per_line)]


def listed(data, *arguments, **options):
    return ",\n".join(elements(data, *arguments, **options))


def with_text(data):
    texts = ("".join(chr(b) if 32 <= b < 127 else "." for b in data[at : at + 16]) for at in range(0, len(data), 16))
    return "".join(f"{row}, // |{text}|\n" for row, text in zip(elements(data), texts, strict=True))


def as_string(data):
    def spell(byte):
        return chr(byte) if chr(byte).isascii() and chr(byte).isalnum() else f"\\{byte:03o}"

    return "\n".join('"' + "".join(map(spell, data[at : at + 20])) + '"' for at in range(0, len(data), 20))


BYTES, SIZE = listed(MODEL), len(MODEL)
# Each declares `m`. Where it has `m_len`, that counts bytes.
REWRITTEN = {
    "braces alone": f"alignas(16) const uint8_t m[]{{{BYTES}}};",
    "std::array": f"constexpr std::array<uint8_t, {SIZE}> m = {{{{{BYTES}}}}};",
    "std::array by name": f"const size_t N = {SIZE:,};\nstd::array<unsigned char, N> m{{{BYTES}}};".replace(
        f"{SIZE:,}", f"{SIZE:_}".replace("_", "'")
    ),
    "attributes": f'[[gnu::used]] const uint8_t m[] __attribute__((deprecated("a{{[1];"))) /* [2] */ =\n{{{BYTES}}};',
    "text beside": f"const uint8_t m[] = {{\n{with_text(MODEL)}}};",
    "banner": f"const uint8_t m[] = {{ /* {'{ a = b; } ' * 2000} */ {BYTES} /* }} */ }};",
    "an old one in comments": f"/* char m[] = {{{listed(OTHER)}}}; */\n// {{\\\n}} x\nconst uint8_t m[] = {{{BYTES}}};",
    "neighbours": (
        "#if 0\n#error don't\n#endif\nconst char *a = \"/*\", b = '\"';\n"
        f"const uint8_t table[] = {{128, 2{', 7' * 20}}}, m[] = {{{BYTES}}};\n"
        f"const int image_size = 150528, m_len = {SIZE};"
    ),
    "binary": f"const uint8_t m[] = {{{listed(MODEL, '0b{:08b}'.format)}}};",
    "octal": f"const uint8_t m[] = {{{listed(MODEL, '0{:o}'.format)}}};",
    "signed": f"const int8_t m[] = {{{listed(MODEL, hex, signed=True)}}};",
    "16 bits": f"const uint16_t m[{SIZE // 2}] = {{{listed(MODEL, hex, 2)}}};\nconst int m_len = {SIZE};",
    "32 bits": f"#define WORDS {SIZE // 4}\nconst int32_t m[WORDS] = {{{listed(MODEL, str, 4, True)}}};",
    "64 bits": f"const unsigned long long m[] = {{{listed(MODEL, '0x{:016x}ULL'.format, 8)}}};",
    "old Macintosh": f"// one\nconst uint8_t m[] = {{ // two\n{BYTES}\n}};\nint m_len = {SIZE};".replace("\n", "\r"),
}
CHARACTERS = listed(MODEL, lambda byte: f"'{chr(byte)}'" if chr(byte) in '{},"/*' else f"'\\x{byte:x}'")
ONLY_READ = {
    "casts": f"const char m[] = {{{listed(MODEL, '(char)0x{:02x}'.format)}}};",
    "std::byte": f"const std::byte m[] = {{{listed(MODEL, 'std::byte{{{}}}'.format)}}};",
    "characters": f"const char m[] = {{{CHARACTERS}}};",
    "rows": f"const uint8_t m[][8] = {{{', '.join('{' + row + '}' for row in elements(MODEL, per_line=8))}}};",
    "string": f"const char text[] = {as_string(MODEL)};\nauto &m = *(const char (*)[sizeof text - 1])text;",
    "structure": f"const struct {{ int n; uint8_t d[{SIZE}]; }} s = {{{SIZE}, {{{BYTES}}}}};\nauto &m = s.d;",
    "macro": "#define MODEL { \\\n" + BYTES.replace("\n", " \\\n") + " }\nconst uint8_t m[] = MODEL;",
    "calculated length": f"const uint8_t m[] = {{{BYTES}}};\nconst int m_len = {SIZE // 16} * 16;",
}


def rewritten(text, data):
    sink = io.BytesIO()
    c_header.write(io.BytesIO(text), io.BytesIO(data), sink)
    return sink.getvalue()


def compiled(texts, folder):
    """The bytes of each text's `m`, from one program. A stale `m_len` fails it."""
    source = b"#include <array>\n#include <cstddef>\n#include <cstdint>\n#include <cstdio>\n"
    calls = ""
    for number, text in enumerate(texts):
        source += b"namespace n%d {\n%s\n}\n" % (number, text)
        calls += f'for (size_t i = 0; i < sizeof n{number}::m; i++) printf("%02x", ((uint8_t *)&n{number}::m)[i]);'
        calls += 'puts("");' + (f"if (n{number}::m_len != sizeof n{number}::m) return 1;" if b"m_len " in text else "")
    (folder / "main.cpp").write_bytes(source + b"int main() {%s}" % calls.encode())
    subprocess.run(["c++", "-std=c++17", "-w", "main.cpp", "-o", "main"], cwd=folder, check=True)
    lines = subprocess.run([folder / "main"], capture_output=True, check=True, text=True).stdout.split()
    return list(map(bytes.fromhex, lines))


@pytest.mark.parametrize("form", [*REWRITTEN, *ONLY_READ])
def test_every_form_is_read(form):
    assert unwrapped((REWRITTEN | ONLY_READ)[form].encode()) == [MODEL]


@needs_compiler
def test_a_compiler_agrees_before_and_after_a_rewrite(tmp_path):
    texts = {text.encode(): MODEL for text in (REWRITTEN | ONLY_READ).values()}
    for data in (OTHER, MODEL[:-160]):
        texts |= {rewritten(text.encode(), data): data for text in REWRITTEN.values()}
    assert compiled(texts, tmp_path) == list(texts.values())


@pytest.mark.parametrize("form", ONLY_READ)
def test_a_form_that_cannot_be_written_is_refused(form):
    with pytest.raises(FormatError, match=r"[Nn]ame a \.pte as the output"):
        rewritten(ONLY_READ[form].encode(), OTHER)


@pytest.mark.parametrize(
    "text",
    [
        f'#pragma data_alignment=16\n__root const uint8_t m[] @ ".model" = {{{BYTES}}};',
        f"const uint8_t m[] PROGMEM __at(0x8000) = {{{BYTES}}};",
        f"stdALIGNED( unsigned int m[] , 16)= {{{listed(MODEL, hex, 4)}}};",
        f"static const std::vector<uint8_t> m{{{BYTES}}};",
        f"\ufeff// from xxd\n{BYTES.upper()}\n",
    ],
    ids=["IAR", "Keil", "bin2c", "vector", "bare"],
)
def test_forms_for_other_compilers(text):
    assert unwrapped(text.encode()) == [MODEL] and unwrapped(rewritten(text.encode(), OTHER)) == [OTHER]


def test_a_backslash_in_the_text_beside_a_row_hides_no_row():
    assert unwrapped(f"char m[] = {{{with_text(MODEL)}}};".replace("|\n", "\\\n", 20).encode()) == [MODEL]


def test_the_lengths_of_srec_cat_are_in_doubt():
    def srec(data):
        size, end = f"0x{len(data):08X}", f"0x{0xA000 + len(data):08X}"
        return (
            f"const unsigned char m[] =\n{{\n{listed(data)},\n}};\nconst unsigned long m_length_of_sections[] =\n"
            f"{{\n{size},\n}};\nconst unsigned long m_start = 0x0000A000;\nconst unsigned long m_finish = {end};\n"
            f"#define M_FINISH      {end}\n#define M_LENGTH      {size}\n"
        ).encode()

    assert rewritten(srec(MODEL), MODEL).upper() == srec(MODEL).upper()
    with pytest.raises(FormatError, match="may state its old size"):
        rewritten(srec(MODEL), OTHER)


def test_a_count_of_words_is_in_doubt_while_it_changes():
    text = f"uint32_t m[] = {{{listed(MODEL, hex, 4)}}};\nint words = {SIZE // 4};".encode()
    with pytest.raises(FormatError, match="int words"):
        rewritten(text, OTHER)
    assert rewritten(text, MODEL[:-1]).endswith(b"words = %d;" % (SIZE // 4))


def test_a_stated_length_leaves_out_what_fills_the_last_word():
    text = rewritten(f"uint32_t m[] = {{{listed(MODEL, hex, 4)}}};\nint m_len = {SIZE};".encode(), OTHER[:-3])
    assert unwrapped(text) == [OTHER[:-3]]


def test_a_program_beside_its_weights():
    weights = (SAMPLES / "linear.ptd").read_bytes()
    text = f"char w[] = {{{listed(weights)}}};\nchar m[] = {{{BYTES}}};".encode()
    assert unwrapped(text) == [MODEL, weights] and unwrapped(rewritten(text, OTHER)) == [OTHER, weights]


def test_optimize_writes_words(tmp_path):
    (tmp_path / "old.h").write_text(f"const uint64_t m[] = {{{listed(PTE.read_bytes(), hex, 8)}}};")
    et_perfetto.optimize(tmp_path / "old.h", output=tmp_path / "new.h")
    assert pick(report("peak_usage", tmp_path / "new.h"), "planned_bytes") == [524_288]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"char m[] = {{{BYTES}", "no closing brace"),
        (f"char m[] = {{{BYTES}, 0x100}};", "not a byte"),
        (f"char m[] = {{{BYTES},, 0}};", "not a byte"),
        (f"char m[] = {{{BYTES}}};\nint M_LEN = {SIZE + 16};", "but declares"),
        (f"char a[] = {{{BYTES}}}, b[] = {{{listed(OTHER)}}};", "2 different"),
        (f"char m[] = {{\n#if BIG\n{BYTES}\n#endif\n}};", "preprocessor line"),
        (f"char m[] = {{{BYTES},\n#ifdef PAD\n0\n#endif\n}};", "preprocessor line"),
    ],
    ids=["cut", "too large", "lost number", "lost line", "two models", "directive first", "directive last"],
)
def test_damage_is_refused(text, cause):
    with pytest.raises(et_perfetto.InputError, match=cause):
        unwrapped(text.encode())


@pytest.mark.parametrize("piece", ["/*", "/* ", '\\"', '"\\', "{ ", "{1,", "m[] = {/*", "] ", " ", "//\\\n", "'"])
def test_text_that_never_closes_is_scanned_once(piece):
    """Scanning it again from each piece would take hours."""
    junk = piece * (150_000 // len(piece))
    for text in (f"x {junk}", f"char m[] = {{{BYTES}, {junk}"):
        with pytest.raises(et_perfetto.InputError):
            unwrapped(text.encode())
