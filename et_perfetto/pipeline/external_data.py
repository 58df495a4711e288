"""Joins .ptd files to the program that needs them."""

from ..analysis.weights import inventory
from ..errors import FormatError
from ..model.capture import Capture
from ..model.program import FilePart, Layout
from ..sources.executorch import ptd
from ..sources.opening.inputs import Input, blamed_on
from ..units import count_of, format_size


def add_alone(capture: Capture, sources: list[Input]) -> None:
    """Without a program, the .ptd files are the file."""
    for source in sources:
        with blamed_on(source.name):
            data = ptd.read(source.data())
        capture.notes += data.notes
        capture.file_parts += data.parts
    capture.weights = inventory.of_files(capture.file_parts)


def add(
    capture: Capture, sources: list[Input], needed: dict[str, int | None]
) -> tuple[list[Layout], dict[str, int | None]]:
    """Lists their bytes beside the program's own. Returns their layouts, and what is still missing."""
    layouts, missing = [], dict(needed)
    for source in sources:
        with blamed_on(source.name):
            data = ptd.read(source.data())
            for key in sorted(missing.keys() & data.layout.named_data.keys()):
                if data.layout.named_data[key] < (missing.pop(key) or 0):
                    raise FormatError(
                        f"its {key} is smaller than the program expects", "Pass files from the same export"
                    )
        layouts.append(data.layout)
        capture.notes += data.notes
        capture.file_parts += [
            FilePart("external", part.name, 0, part.size_bytes, keys=part.keys) for part in data.parts
        ]
    capture.file_parts += [
        FilePart("external", key, 0, size, is_missing=True, keys=(("named_data", key),))
        for key, size in missing.items()
    ]
    if missing and sources:
        capture.notes.append(f"The program needs {min(missing)}, which is in none of the .ptd files given.")
    elif missing:
        sizes = list(missing.values())
        amount = "of unknown size" if None in sizes else f"of {format_size(sum(size or 0 for size in sizes))}"
        weights = count_of(len(missing), "weight")
        capture.notes.append(f"The program needs a .ptd with {weights} {amount}, such as {min(missing)}. Pass it too.")
    return layouts, missing
