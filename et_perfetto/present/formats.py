"""Which files the page and the picture may go to."""

import os
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".pdf", ".eps", ".svgz")
_DATA = (".csv", ".json", ".pftrace", ".gz", ".zip")
# How each starts, up to the first thing that depends on the model.
_OWN_STARTS = (
    b'<svg xmlns="http://www.w3.org/2000/svg" class="et-map" ',
    b"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; \
script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
""",
)


def is_page_or_picture(existing: BinaryIO) -> bool:
    """Whether this file is one of ours."""
    return existing.read(max(map(len, _OWN_STARTS))).startswith(_OWN_STARTS)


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
