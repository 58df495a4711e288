"""Writes the ETRecord of a rewritten program, so that ExecuTorch's Inspector finds each instruction's nodes."""

import io
import json
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from .. import limits
from ..analysis.runs import renumbering
from ..errors import InputError, damaged
from ..model.program import StoredMethod
from ..model.record import RecordGraph
from ..model.trace_parts import TraceParts
from ..pipeline import assemble, programs, record_files
from ..pipeline.options import Options
from ..sources.executorch import etrecord, original_steps
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind

# The members that go by an instruction's index, under the name of its method.
_HANDLES, _DELEGATES, _OUTPUT_COUNTS = "debug_handle_map", "delegate_map", "instruction_id_to_num_outs_map"


class _Renumbered(NamedTuple):
    """A method of the new program, and its part of the record."""

    stored: StoredMethod
    graph: RecordGraph
    # By step, the one whose entries it takes over from the given record.
    recorded_steps: list[int]


def among(sources: Sequence[Input], program: Input) -> Input | None:
    """The record that was given, as a file. Refuses one from another export."""
    found = {each.name: each for each in sources if each.kind in (Kind.RECORD, Kind.LIVE_RECORD)}
    if len(found) > 1:
        raise InputError(f"There are several ETRecords: {', '.join(found)}. Pass one.")
    if not found:
        return None
    [record] = found.values()
    if record.kind is Kind.LIVE_RECORD:
        record.content.save(saved := io.BytesIO())
        record = Input(record.name, Kind.RECORD, saved)
    assemble.assemble([program, record], Options())
    return record


def is_own(existing: BinaryIO) -> bool:
    """Whether `write` wrote this file."""
    if not zipfile.is_zipfile(existing):
        return False
    with etrecord.opened(existing) as archive:
        return original_steps.orders_in(archive.comment) is not None


def write(record: Input, old: Input, new: Input, sink: BinaryIO) -> None:
    """`record` matches the program `old`, and `new` is its rewrite."""
    graphs = _graphs_for(record, old, new)
    with blamed_on(record.name), etrecord.opened(record.content) as archive:
        members = archive.infolist()
        limits.require_at_most(
            "bytes once unpacked", sum(each.file_size for each in members), limits.DECOMPRESSED_BYTES
        )
        if archive.testzip():
            raise damaged("a member's checksum is wrong")
        maps = {
            name: json.dumps(_renumbered(name, etrecord.load(archive, name), graphs))
            for name in (_HANDLES, _DELEGATES, _OUTPUT_COUNTS)
            if name in archive.namelist()
        }
    # Outside the block above, which would blame the record for a full disk.
    with zipfile.ZipFile(record.content) as archive, zipfile.ZipFile(sink, "w") as result:
        result.comment = original_steps.comment_on({name: each.stored.ancestry for name, each in graphs.items()})
        for member in archive.infolist():
            copy = zipfile.ZipInfo(member.filename, member.date_time)
            copy.compress_type, copy.file_size = member.compress_type, member.file_size
            if member.filename in maps:
                result.writestr(copy, maps[member.filename])
                continue
            with archive.open(member) as source, result.open(copy, "w") as target:
                shutil.copyfileobj(source, target)


def _graphs_for(record: Input, old: Input, new: Input) -> dict[str, _Renumbered]:
    """For each method of the record that either program has rewritten."""
    with blamed_on(old.name):
        before = programs.read(old, debug_info=False).methods
    after = assemble.assemble([new], Options(parts=TraceParts.INSTRUCTIONS)).methods
    graphs = record_files.read_record(record, debug_info=True) or {}
    found = {}
    for earlier, method in zip(before, after, strict=True):
        graph, stored = graphs.get(method.name), method.stored
        if graph and stored and (earlier.ancestry or stored.ancestry):
            recorded = renumbering.recorded_steps(graph, earlier)
            steps = [recorded.get(exported, exported) for exported in stored.exported_steps]
            graph = renumbering.for_method(renumbering.as_exported(graph, earlier), method)
            found[method.name] = _Renumbered(stored, graph, steps)
    return found


def _entries(member: str, by_step: Mapping[str, Any], new: _Renumbered) -> dict[int, Any]:
    """A member's entries for one method. What needs no change stays as ExecuTorch spelled it."""
    stored, graph, steps = new
    entries = {step: by_step[str(earlier)] for step, earlier in enumerate(steps) if str(earlier) in by_step}
    for step in list(entries):
        is_cut = stored.exported_steps[step] in graph.partitions
        if member == _HANDLES and (is_cut or step in graph.added):
            entries[step] = graph.handles[step]
        elif step in graph.added:
            del entries[step]
        elif member == _OUTPUT_COUNTS and is_cut:
            entries[step] = stored.instructions[step].output_count or entries[step]
    return entries


def _renumbered(member: str, by_method: dict[str, Any] | None, graphs: Mapping[str, _Renumbered]) -> dict[str, Any]:
    result = {
        name: _entries(member, by_step, graphs[name]) if name in graphs else by_step
        for name, by_step in (by_method or {}).items()
    }
    if member == _DELEGATES:
        result[original_steps.RECORD_KEY] = {
            name: {"order": graph.order, "added": sorted(graph.added), "partitions": graph.partitions}
            for name, (stored, graph, _) in graphs.items()
            if stored.ancestry
        }
    return result
