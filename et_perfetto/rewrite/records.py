"""Writes the ETRecord of a rewritten program, so that ExecuTorch's Inspector finds each instruction's nodes."""

import io
import json
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from .. import limits
from ..errors import InputError, damaged
from ..model.program import StoredMethod
from ..pipeline import assemble, programs
from ..pipeline.options import Options
from ..sources.executorch import etrecord, original_steps
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind

# The members that go by an instruction's index, under the name of its method.
_BY_STEP = ("debug_handle_map", "delegate_map", "instruction_id_to_num_outs_map")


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
    with blamed_on(old.name):
        before, after = (programs.read(each, debug_info=False).methods for each in (old, new))
    with blamed_on(record.name), etrecord.opened(record.content) as archive:
        members = archive.infolist()
        limits.require_at_most(
            "bytes once unpacked", sum(each.file_size for each in members), limits.DECOMPRESSED_BYTES
        )
        if archive.testzip():
            raise damaged("a member's checksum is wrong")
        follows_old = original_steps.orders_in(archive.comment) is not None
        steps = {
            earlier.name: _new_steps(earlier if follows_old else None, later)
            for earlier, later in zip(before, after, strict=True)
        }
        maps = {
            name: json.dumps(_renumbered(etrecord.load(archive, name), steps))
            for name in _BY_STEP
            if name in archive.namelist()
        }
    # Outside the block above, which would blame the record for a full disk.
    with zipfile.ZipFile(record.content) as archive, zipfile.ZipFile(sink, "w") as result:
        result.comment = original_steps.comment_on({each.name: each.ancestry for each in after})
        for member in archive.infolist():
            copy = zipfile.ZipInfo(member.filename, member.date_time)
            copy.compress_type, copy.file_size = member.compress_type, member.file_size
            if member.filename in maps:
                result.writestr(copy, maps[member.filename])
                continue
            with archive.open(member) as source, result.open(copy, "w") as target:
                shutil.copyfileobj(source, target)


def _new_steps(numbered_as: StoredMethod | None, new: StoredMethod) -> dict[int, int]:
    """From the record's steps, which are those of `numbered_as`, or else the export's."""
    now_at = {original: step for step, original in enumerate(new.exported_steps)}
    recorded = numbered_as.exported_steps if numbered_as else range(len(new.instructions))
    return {step: now_at[original] for step, original in enumerate(recorded)}


def _renumbered(by_method: Mapping[str, Any], steps: Mapping[str, Mapping[int, int]]) -> dict[str, Any]:
    renumbered = {}
    for method, by_step in by_method.items():
        moved = {steps.get(method, {}).get(int(step), int(step)): value for step, value in by_step.items()}
        renumbered[method] = dict(sorted(moved.items()))
    return renumbered
