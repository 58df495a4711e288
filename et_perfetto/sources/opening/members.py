"""Finds a model and its files in a zip archive, such as an APK, an AAR or an IPA."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import BinaryIO, cast

from ...errors import FormatError
from . import archives, sniff, unwrapping
from .sniff import Kind

# Enough to tell a flatbuffer, with or without its size in front.
_HEAD_BYTES = 16
_LISTED = 20
# For a member that is wrapped itself, or that is damaged and so must be refused and not passed over.
_BY_SUFFIX = {".pte": Kind.PROGRAM, ".ptd": Kind.EXTERNAL_DATA, ".etrecord": Kind.RECORD}
# An encrypted member and an unknown compression are RuntimeErrors.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def extract(stream: BinaryIO, name: str, inside: str, stack: contextlib.ExitStack) -> dict[str, BinaryIO]:
    """By member, the files of the one model at or below `inside`. Empty if the archive as a whole has no model."""
    names = archives.member_names(stream)
    if names is None or archives.is_record(names):
        if inside:
            raise FormatError("it is no archive of files", f"Leave out /{inside}")
        return {}
    with zipfile.ZipFile(stream) as archive:
        chosen = [each for each in archive.infolist() if f"{each.filename}/".startswith(f"{inside}/" if inside else "")]
        kinds = {each: kind for each in _distinct(chosen) if (kind := _kind_of(archive, each))}
        if inside and not kinds:
            raise FormatError(f"it holds no model at {inside}", "Pass the archive alone to see those that it has")
        programs = [each for each, kind in kinds.items() if kind in sniff.PROGRAMS]
        if len(programs) > 1:
            raise _several(programs, name)
        return {each.filename: _copy(archive, each, stack) for each in kinds}


def _distinct(members: list[zipfile.ZipInfo]) -> Iterator[zipfile.ZipInfo]:
    """A framework holds the same resources once for each platform."""
    return reversed({(each.CRC, each.file_size): each for each in reversed(members)}.values())


def _kind_of(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Kind | None:
    """By its contents, since Android's build renames resources. Finder adds a note of the same name for each file."""
    name = member.filename.lower()
    if name.startswith("__macosx/"):
        return None
    with contextlib.suppress(*_UNREADABLE), archive.open(member) as content:
        if kind := sniff.flatbuffer_kind(content.read(_HEAD_BYTES)):
            return kind
    return _BY_SUFFIX.get(PurePosixPath(name.removesuffix(".gz")).suffix)


def _several(programs: list[zipfile.ZipInfo], name: str) -> FormatError:
    listed = ", ".join(f"{each.filename} ({each.file_size:,} B)" for each in programs[:_LISTED])
    more = f" and {len(programs) - _LISTED:,} more" if len(programs) > _LISTED else ""
    remedy = f"Pass one by its path through the archive, like {name}/{programs[0].filename}"
    return FormatError(f"it holds {len(programs):,} models: {listed}{more}", remedy)


def _copy(archive: zipfile.ZipFile, member: zipfile.ZipInfo, stack: contextlib.ExitStack) -> BinaryIO:
    try:
        with archive.open(member) as content:
            return unwrapping.seekable_copy(cast(BinaryIO, content), stack)
    except _UNREADABLE:
        cause = f"its member {member.filename} is damaged, encrypted or packed in an unknown way"
        raise FormatError(cause, "Unzip it with the tool that made it, and pass that file") from None
    except FormatError as error:
        raise FormatError(f"{member.filename}: {error.cause}", error.remedy) from None
