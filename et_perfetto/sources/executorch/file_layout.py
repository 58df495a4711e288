"""Accounts for every byte of a file exactly once."""

from ...decoding.flatbuffer import Extent, Tables
from ...errors import damaged
from ...model.program import FilePart


class FileLayout:
    """A flatbuffer of `structure_size` bytes, then segments with padding between them."""

    def __init__(self, file_size: int, structure_size: int) -> None:
        if structure_size > file_size:
            raise damaged(f"it has {file_size:,} bytes, but its header promises at least {structure_size:,}")
        self._file_size = file_size
        self._structure_size = structure_size
        self._claims: dict[Extent, tuple[str, list[str]]] = {}

    def segments(self, tables: Tables, base: int) -> list[Extent]:
        offsets, sizes = tables.scalar(0, "<u8").tolist(), tables.scalar(1, "<u8").tolist()
        segments = [Extent(base + offset, size) for offset, size in zip(offsets, sizes, strict=True)]
        for segment in segments:
            self._require(segment)
        return segments

    def _require(self, extent: Extent) -> None:
        end = extent.start + extent.size
        if extent.size and (min(extent) < 0 or end > self._file_size):
            raise damaged(f"it has {self._file_size:,} bytes, but its data runs to byte {end:,}")

    def claim(self, extent: Extent, part: str, name: str) -> None:
        self._require(extent)
        self._claims.setdefault(extent, (part, []))[1].append(name)

    def claim_named_data(self, tables: Tables, segments: list[Extent]) -> dict[str, int]:
        """Returns each key's size."""
        sizes = {}
        for key, index in zip(tables.strings(0), tables.scalar(1, "<u4").tolist(), strict=True):
            self.claim(pick(segments, index), "named_data", key)
            sizes[key] = segments[index].size
        return sizes

    def parts(self, structure: str, debug_bytes: int = 0) -> list[FilePart]:
        parts = []
        reached = inside_structure = claimed = 0
        for (start, size), (part, names) in sorted(self._claims.items(), key=lambda c: (c[0].start, -c[0].size)):
            start, end = max(start, reached), start + size
            if end <= start:
                continue
            distinct = list(dict.fromkeys(names))
            shared = f" (shared with {len(distinct) - 1} more)" if len(distinct) > 1 else ""
            parts.append(FilePart(part, distinct[0] + shared, end - start))
            inside_structure += max(0, min(end, self._structure_size) - start)
            claimed, reached = claimed + end - start, end
        graph = self._structure_size - inside_structure
        debug_bytes = min(debug_bytes, graph)
        parts += [
            FilePart("graph", structure, graph - debug_bytes),
            FilePart("debug_info", "stack traces", debug_bytes),
            FilePart("padding", "alignment and unused bytes", self._file_size - claimed - graph),
        ]
        return [part for part in parts if part.size_bytes]


def pick(extents: list[Extent], index: int) -> Extent:
    if not 0 <= index < len(extents):
        raise damaged("it refers to data that does not exist")
    return extents[index]


def vector_extents(tables: Tables, slot: int) -> list[Extent]:
    starts, sizes = tables.extents(slot)
    return list(map(Extent, starts.tolist(), sizes.tolist()))
