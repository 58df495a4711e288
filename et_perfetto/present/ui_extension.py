"""The static files of an extension server, from which the Perfetto UI can keep our SQL package."""

import json
from typing import BinaryIO

from ..query import package
from . import ui_commands

_MODULE = "default"
# The UI ignores this field. It comes first in each file, and tells an earlier output of ours from any other file.
_WRITTEN_BY = {"written_by": "et_perfetto"}


def files() -> dict[str, bytes]:
    """By their paths under the server's address. The UI names a package after the namespace, so ours keeps its name."""
    overview = {
        "id": f"{package.NAME}.Overview",
        "name": "ExecuTorch: make the et_ tables and show the overview",
        "run": [ui_commands.command("RunQuery", ui_commands.tables_sql()), ui_commands.show_overview()],
    }
    features = {
        "sql_modules": [{"name": name, "sql": sql} for name, sql in package.modules().items()],
        "macros": [overview],
    }
    manifest = {
        "name": "et_perfetto",
        "namespace": package.NAME,
        "features": [{"name": name} for name in features],
        "modules": [{"id": _MODULE, "name": "Default"}],
    }
    contents = {"manifest": manifest} | {f"modules/{_MODULE}/{name}": {name: each} for name, each in features.items()}
    return {path: json.dumps(_WRITTEN_BY | content).encode() + b"\n" for path, content in contents.items()}


def is_own(existing: BinaryIO) -> bool:
    """Whether it is one of `files`, of any release."""
    opening = json.dumps(_WRITTEN_BY).removesuffix("}").encode()
    return existing.read(len(opening)) == opening
