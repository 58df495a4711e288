"""Keeps the page and the picture out of files whose names promise another format."""

import os
from pathlib import Path

from ..errors import InputError

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".pdf", ".eps", ".svgz")
_DATA = (".csv", ".json", ".pftrace", ".gz", ".zip")


def require_fitting_name(output: object, *, is_svg: bool) -> None:
    """Any name that claims no other format is allowed, such as one without a suffix."""
    suffix = Path(output).suffix.lower() if isinstance(output, str | os.PathLike) else None
    if suffix in _PICTURES or suffix in _DATA:
        converted = " Your browser or another tool can convert the SVG." if suffix in _PICTURES else ""
        raise InputError(
            f"{output}: the page cannot be written as {suffix}. End the name in .html, or in .svg.{converted}"
        )
    if suffix == ".svg" and not is_svg:
        raise InputError(f"{output}: the page is HTML. Call svg() for a picture.")
