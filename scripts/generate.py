"""Rebuilds what is generated: the proto descriptor, the reference pages, and the output shown in the docs.

The tests fail when a committed file differs from what this makes.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2

import et_perfetto
from et_perfetto.query import package
from et_perfetto.query.reports import all_reports

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MARKER = "<!-- The rest is generated from the SQL's comments by scripts/generate.py. -->"
PUBLIC_OBJECT = re.compile(
    r"((?:^--.*\n)*)CREATE PERFETTO (TABLE|VIEW|FUNCTION) (et_\w+)((?s:.*?))^\) AS$", re.MULTILINE
)
COLUMN = re.compile(r"((?:^  --.*\n)*)  (\w+) (LONG|STRING|DOUBLE|BOOL)\b", re.MULTILINE)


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
            lines += [f"### {module}", "", prose(package.modules()[module].partition("\n\n")[0]), ""]
            current = module
        heading = "Argument or column" if kind == "function" else "Column"
        lines += [f"#### {name}", "", description, "", f"| {heading} | Type | Meaning |", "| --- | --- | --- |"]
        lines += [*(f"| `{column}` | {type_} | {about} |" for column, type_, about in columns), ""]
    return "\n".join(lines)


def report_reference() -> str:
    lines = []
    with et_perfetto.load(ROOT / "examples") as trace:
        for name, report in all_reports().items():
            columns = ", ".join(f"`{column}`" for column in trace.report(name).columns)
            tables = ", ".join(f"[{t}](sql.md#{t})" for t in dict.fromkeys(re.findall(r"\bet_\w+", report.text)))
            lines += [f"## {name}", "", report.help, "", f"- Columns: {columns}", f"- From: {tables}"]
            lines += [*(f"- Parameter `{key}`: {text}" for key, text in report.parameters.items()), ""]
    return "\n".join(lines)


def console_output(block: re.Match) -> str:
    """Runs each `$ et-perfetto` line beside a copy of the examples."""
    shown = []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        for command in re.findall(r"^\$ et-perfetto (.*)", block[0], re.MULTILINE):
            arguments = [sys.executable, "-m", "et_perfetto", *shlex.split(command)]
            environment = {**os.environ, "COLUMNS": "100", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}
            result = subprocess.run(
                arguments,
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
            )
            if result.returncode > 1:
                raise RuntimeError(f"et-perfetto {command}: {result.stdout}")
            shown.append(f"$ et-perfetto {command}\n{result.stdout}")
    return "```console\n" + "".join(shown) + "```"


def page(path: Path) -> str:
    written, marker, _ = path.read_text("utf-8").partition(MARKER)
    written = re.sub(r"```console\n.*?```", console_output, written, flags=re.DOTALL)
    references = {"reports.md": report_reference, "sql.md": sql_reference}
    return f"{written}{marker}\n\n{references[path.name]()}" if marker else written


if __name__ == "__main__":
    for proto in ROOT.glob("protos/*.proto"):
        proto.with_suffix(".descriptor").write_bytes(descriptor(proto.stem))
    for each in PAGES:
        each.write_text(page(each), "utf-8")
