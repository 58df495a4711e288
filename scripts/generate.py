"""Rebuilds what is generated: the proto descriptor, the reference pages, and the output shown in the docs.

The tests fail when a committed file differs from what this makes.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from google.protobuf import descriptor_pb2

from et_perfetto.cli.commands import cli
from et_perfetto.query import package
from et_perfetto.query.reports import Report, all_reports, by_question

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MARKER = "<!-- The rest is generated from the SQL's comments by scripts/generate.py. -->"
EXAMPLE_ROWS = 2
# These would stand under most examples, so the pages leave them out.
ROUTINE_LINES = ("Note: An ETDump stores no unit", "Note: A trace of these inputs holds", "--limit 0 shows")
# A column that this many tables describe alike is described once.
COMMON_FROM = 3
PUBLIC_OBJECT = re.compile(
    r"((?:^--.*\n)*)CREATE PERFETTO (TABLE|VIEW|FUNCTION) (et_\w+)((?s:.*?))^(?:\)|RETURNS \w+) AS$", re.MULTILINE
)
COLUMN = re.compile(r"((?:^  --.*\n)*)  (\w+) ([A-Z]+(?:\([\w.]+\))?)", re.MULTILINE)


def descriptor(stem: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptor")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iprotos", f"--descriptor_set_out={output}"]
        subprocess.run([*protoc, f"{stem}.proto"], cwd=ROOT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    # Every trace embeds this, and the trace processor has no use for JSON names.
    for message in files.file[0].message_type:
        for field in (*message.field, *message.extension):
            field.ClearField("json_name")
    return files.SerializeToString(deterministic=True)


def prose(comment: str) -> str:
    return " ".join(line.strip().removeprefix("--").strip() for line in comment.strip().splitlines())


def sql_objects():
    """(module, kind, name, description, [(column, type, description)]) for everything public."""
    for module, text in package.modules().items():
        for comment, kind, name, schema in PUBLIC_OBJECT.findall(text):
            columns = [(column, type_, prose(about)) for about, column, type_ in COLUMN.findall(schema)]
            yield module, kind.lower(), name, prose(comment), columns


def column_list(columns: list[tuple[str, ...]]) -> list[str]:
    """Each column is its name, any type, and its meaning. Those that differ only in name share a line."""
    names = defaultdict(list)
    for name, *rest in columns:
        names[tuple(rest)].append(f"`{name}`")
    return [f"- {' '.join([', '.join(alike), *type_])}: {meaning}" for (*type_, meaning), alike in names.items()]


def common_columns(tables: list[list[tuple[str, ...]]]) -> list[tuple[str, ...]]:
    """For each name, its most usual description, if enough tables have that."""
    usual = {}
    for column, count in Counter(column for columns in tables for column in columns).most_common():
        if count >= COMMON_FROM:
            usual.setdefault(column[0], column)
    return sorted(usual.values())


def columns_section(columns: list[tuple[str, ...]], common: list[tuple[str, ...]]) -> list[str]:
    shared = ", ".join(f"`{column[0]}`" for column in columns if column in common)
    own = column_list([column for column in columns if column not in common])
    return [*([f"- {shared}: [common](#common-columns)."] if shared else []), *own, ""]


def sql_reference() -> str:
    common = common_columns([columns for _, kind, _, _, columns in sql_objects() if kind != "function"])
    lines = ["### Common columns", "", *column_list(common), ""]
    for module, kind, name, description, columns in sql_objects():
        is_function = kind == "function"
        lines += [f"### {name}", "", f"{description} {'A function in' if is_function else 'In'} `{module}`.", ""]
        lines += columns_section(columns, [] if is_function else common)
    return "\n".join(lines)


def output_of(command: str) -> str:
    """What `et-perfetto` prints for these arguments, with its notes. It runs in this process, which is far quicker.

    The command may end in `| head -N`.
    """
    arguments, _, most_lines = command.partition(" | head -")
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n", write_through=True)
    with redirect_stdout(screen), redirect_stderr(screen), mock.patch.dict(os.environ, COLUMNS="100"):
        cli.main(shlex.split(arguments, comments=True), "et-perfetto", standalone_mode=False)
    lines = screen.buffer.getvalue().decode().splitlines(keepends=True)
    return "".join([line for line in lines if not line.startswith(ROUTINE_LINES)][: int(most_lines or len(lines))])


@contextmanager
def beside_the_examples():
    """Works in a copy, since commands write files."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for examples in ("examples", "tests/samples"):
            shutil.copytree(ROOT / examples, Path(folder, examples))
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def report_section(report: Report, common: list[tuple[str, ...]]) -> list[str]:
    command = f"report {report.name} {report.example}"
    if len(output_of(f"{command} --format csv").splitlines()) > 2 * EXAMPLE_ROWS + 2:
        command += f" --limit {EXAMPLE_ROWS}"
    shown = [line for line in output_of(command).splitlines() if not line.startswith("Note: ")]
    return [
        *(f"### {report.name}", "", report.help, ""),
        *("```console", f"$ et-perfetto {command}", *shown, "```", ""),
        *columns_section(list(report.columns.items()), common),
        *(f"Parameter `{name}`: {meaning}\n" for name, meaning in report.parameters.items()),
    ]


def report_reference() -> str:
    common = common_columns([list(report.columns.items()) for report in all_reports().values()])
    lines = ["| Question | Reports |", "| --- | --- |"]
    for question, reports in by_question().items():
        lines.append(f"| {question} | {', '.join(f'[{each.name}](#{each.name})' for each in reports)} |")
    lines += ["", "## Common columns", "", *column_list(common), ""]
    for question, reports in by_question().items():
        lines += [f"## {question}", ""]
        for report in reports:
            lines += report_section(report, common)
    return "\n".join(lines)


def console_output(block: re.Match) -> str:
    """Runs each `$ et-perfetto` line."""
    commands = re.findall(r"^\$ et-perfetto (.*)", block[0], re.MULTILINE)
    return "```console\n" + "".join(f"$ et-perfetto {each}\n{output_of(each)}" for each in commands) + "```"


def page(path: Path) -> str:
    written, marker, _ = path.read_text("utf-8").partition(MARKER)
    references = {"reports.md": report_reference, "sql.md": sql_reference}
    with beside_the_examples():
        written = re.sub(r"```console\n.*?```", console_output, written, flags=re.DOTALL)
        return f"{written}{marker}\n\n{references[path.name]()}" if marker else written


if __name__ == "__main__":
    for proto in ROOT.glob("protos/*.proto"):
        proto.with_suffix(".descriptor").write_bytes(descriptor(proto.stem))
    for each in PAGES:
        each.write_text(page(each), "utf-8")
