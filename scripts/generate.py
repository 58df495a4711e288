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
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from google.protobuf import descriptor_pb2

from et_perfetto.cli.commands import cli
from et_perfetto.query import package
from et_perfetto.query.reports import Report, by_question

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MARKER = "<!-- The rest is generated from the SQL's comments by scripts/generate.py. -->"
EXAMPLE_ROWS = 4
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


def sql_reference() -> str:
    lines, current = [], None
    for module, kind, name, description, columns in sql_objects():
        if module != current:
            lines += [
                f"### {module}",
                "",
                prose(package.modules()[module].partition("\n\n")[0].partition("-- @")[0]),
                "",
            ]
            current = module
        heading = "Argument or column" if kind == "function" else "Column"
        lines += [f"#### {name}", "", description, "", f"| {heading} | Type | Meaning |", "| --- | --- | --- |"]
        lines += [*(f"| `{column}` | {type_} | {about} |" for column, type_, about in columns), ""]
    return "\n".join(lines)


def output_of(command: str) -> str:
    """What `et-perfetto` prints for these arguments, with its notes. It runs in this process, which is far quicker."""
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n", write_through=True)
    with redirect_stdout(screen), redirect_stderr(screen), mock.patch.dict(os.environ, COLUMNS="100"):
        cli.main(shlex.split(command), "et-perfetto", standalone_mode=False)
    return screen.buffer.getvalue().decode()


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


def report_section(report: Report) -> list[str]:
    command = f"report {report.name} {report.example}"
    if len(output_of(f"{command} --format csv").splitlines()) > 2 * EXAMPLE_ROWS:
        command += f" --limit {EXAMPLE_ROWS}"
    shown = [line for line in output_of(command).splitlines() if not line.startswith(("Note: ", "--limit 0"))]
    tables = ", ".join(f"[{name}](sql.md#{name})" for name in dict.fromkeys(re.findall(r"\bet_\w+", report.text)))
    return [
        *(f"### {report.name}", "", report.help, ""),
        *("```console", f"$ et-perfetto {command}", *shown, "```", ""),
        *("| Column | Meaning |", "| --- | --- |"),
        *(f"| `{column}` | {meaning} |" for column, meaning in report.columns.items()),
        "",
        *(f"Parameter `{name}`: {meaning}\n" for name, meaning in report.parameters.items()),
        *(f"It reads {tables}.", ""),
    ]


def report_reference() -> str:
    lines = ["| Question | Reports |", "| --- | --- |"]
    for question, reports in by_question().items():
        lines.append(f"| {question} | {', '.join(f'[{each.name}](#{each.name})' for each in reports)} |")
    lines.append("")
    for question, reports in by_question().items():
        lines += [f"## {question}", ""]
        for report in reports:
            lines += report_section(report)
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
