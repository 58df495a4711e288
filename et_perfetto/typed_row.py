"""What the rows of `check`, `diff` and `optimize` share."""

from collections.abc import Iterator, Mapping
from typing import Any


class TypedRow(Mapping[str, Any]):
    """The base of a dataclass whose fields are columns. Read one as `row.name` or `row["name"]`."""

    def __getitem__(self, column: str) -> Any:
        return vars(self)[column]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))
