"""What Perfetto's own tools need in order to answer questions about our traces."""

from pathlib import Path

from .. import arguments, resources
from ..errors import OutputError
from ..pipeline import outputs
from .trace import FilePath


def summary_spec() -> str:
    """A `TraceSummarySpec` for the headline figures, as the text that `TraceProcessor.trace_summary` takes."""
    return resources.SUMMARY_SPEC.read_text("utf-8")


def ui_extension(folder: FilePath, *, force: bool = False) -> list[Path]:
    """Writes the static files of an extension server for the Perfetto UI, and returns their paths."""
    from ..present import ui_extension as extension

    root = Path(arguments.path("folder", folder))
    contents = {root / name: content for name, content in extension.files().items()}
    targets = {path: outputs.Output(path, force, extension.is_own) for path in contents}
    for target in targets.values():
        target.require_replaceable(())
    for path, target in targets.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{path.parent}: cannot be made ({error.strerror}). Choose another folder.") from None
        with target.opened(()) as sink:
            sink.write(contents[path])
    return list(contents)
