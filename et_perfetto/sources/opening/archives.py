"""Tells an ETRecord from other zip archives, by the names of their members. No member is opened."""

import re
import zipfile
from typing import BinaryIO

from ...errors import damaged
from .sniff import OtherFormatError, torch_save_error

_RECORD_MARKER = "ETRECORD_V"
_EXPORTED_MEMBER = re.compile(r"archive_format$|serialized_exported_program|models/\w+\.json$")
_NATIVE_GRAPH = "program.ptg"
_APPS = {
    "AndroidManifest.xml": "an Android package (APK or AAR)",
    "BundleConfig.pb": "an Android app bundle (AAB)",
    "Payload": "an iOS app (IPA)",
}
_LOWER = "Lower the model with to_edge() and to_executorch(), and pass the .pte"


def require_record(stream: BinaryIO, head: bytes) -> None:
    """Raises FormatError with what else it is. A record that is damaged is left for its reader to refuse."""
    members = member_names(stream)
    if members is None:
        if _RECORD_MARKER.encode() in head:
            return
        raise OtherFormatError(damaged("it is not a whole zip archive").cause)
    if not is_record(members):
        raise _explain(members)


def is_record(members: list[str]) -> bool:
    """Whether these are an ETRecord's."""
    return any(name.startswith(_RECORD_MARKER) for name in members)


def member_names(stream: BinaryIO) -> list[str] | None:
    """None unless it is a whole zip archive. It leaves the stream at its start."""
    try:
        with zipfile.ZipFile(stream) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, EOFError, RuntimeError, OSError, OverflowError, ValueError):
        return None
    finally:
        stream.seek(0)


def is_torch_save(members: list[str]) -> bool:
    """TorchScript has its code beside the same pickle."""
    return _has(members, "data.pkl") and not _has(members, "constants.pkl")


def _has(members: list[str], name: str) -> bool:
    """PyTorch puts every member in one folder, which is named after the file."""
    return any(member.partition("/")[2] == name for member in members)


def _explain(members: list[str]) -> OtherFormatError:
    tops = {name.partition("/")[0] for name in members}
    if app := next((what for marker, what in _APPS.items() if marker in tops), None):
        return OtherFormatError(f"it is {app} with no .pte in it", "If the app downloads its model, pass that file")
    if _NATIVE_GRAPH in members:
        return OtherFormatError("it is a .ptn package from to_native(), which has no memory plan", _LOWER)
    if any(map(_EXPORTED_MEMBER.search, members)):
        return OtherFormatError("it is a .pt2 archive from torch.export, which has no memory plan yet", _LOWER)
    if is_torch_save(members):
        return torch_save_error()
    if _has(members, "constants.pkl"):
        return OtherFormatError("it is a TorchScript archive, which has no memory plan", _LOWER)
    if members and all(name.endswith(".npy") for name in members):
        return OtherFormatError("it is an .npz file of arrays", "Pass the .pte, and give this to `run` with --input")
    return OtherFormatError("it is a zip archive with no .pte in it", "Unzip it, and pass the files inside")
