"""Renders the files in `templates`, escaping everything that is put into them."""

from functools import cache
from pathlib import Path
from typing import Any

from ..paths import without_folders
from ..text import printable
from ..units import count_of, format_size
from .paths import short_location


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        size=format_size, number="{:,}".format, count_of=count_of, printable=printable, short_location=short_location
    )
    return environment


def render(template: str, **values: Any) -> str:
    """Fills in a template. A value that it names and is not given is an error."""
    # A trace from an earlier release may have a full path in any of its texts.
    return without_folders(str(_environment().get_template(template).render(**values)))
