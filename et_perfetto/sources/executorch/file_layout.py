"""Accounts for every byte of a file exactly once."""

from ...decoding.flatbuffer import Tables
from ...errors import damaged
from ...model.program import DataKey, Extent, FilePart
from .slots import DataSegment, NamedData


class FileLayout:
    """A flatbuffer of `structure_size` bytes, then segments with padding between them."""

    def __init__(self, file_size: int, structure_size: int) -> None:
        if structure_size > file_size:
            raise damaged(f"it has {file_size:,} bytes, but its header promises at least {structure_size:,}")
        self._file_size = file_size
        self._structure_size = structure_size
        self._claims: dict[Extent, tuple[str, list[str]]] = {}
        # By where their data starts.
        self._keys: dict[int, dict[DataKey, None]] = {}

    def segments(self, tables: Tables, base: int) -> list[Extent]:
        """Where each DataSegment table's bytes are, checked to be inside the file."""
        offsets, sizes = (tables.scalar(slot, "<u8").tolist() for slot in DataSegment)
        segments = [Extent(base + offset, size) for offset, size in zip(offsets, sizes, strict=True)]
        for segment in segments:
            self._require(segment)
        return segments

    def _require(self, extent: Extent) -> None:
        end = extent.start + extent.size
        if extent.size and (min(extent) < 0 or end > self._file_size):
            raise damaged(f"it has {self._file_size:,} bytes, but its data runs to byte {end:,}")

    def claim(self, extent: Extent, part: str, name: str, key: DataKey | None = None) -> None:
        """Says what these bytes are. Bytes that are claimed twice count once."""
        self._require(extent)
        self._claims.setdefault(extent, (part, []))[1].append(name)
        if key and extent.size:
            self._keys.setdefault(extent.start, {})[key] = None

    def claim_named_data(self, tables: Tables, segments: list[Extent]) -> dict[str, Extent]:
        """Returns where each key's data is."""
        extents = {}
        indexes = tables.scalar(NamedData.SEGMENT_INDEX, "<u4").tolist()
        for key, index in zip(tables.names(NamedData.KEY), indexes, strict=True):
            self.claim(pick(segments, index), "named_data", key, ("named_data", key))
            extents[key] = segments[index]
        return extents

    def parts(self, structure: str, debug_bytes: int = 0) -> list[FilePart]:
        """The claims, then the rest of the flatbuffer and the padding. They add up to the file."""
        parts = []
        reached = inside_structure = claimed = 0
        for extent in sorted(self._claims, key=lambda extent: (extent.start, -extent.size)):
            part, names = self._claims[extent]
            start, end = max(extent.start, reached), extent.start + extent.size
            if end <= start:
                continue
            distinct = list(dict.fromkeys(names))
            shared = f" (shared with {len(distinct) - 1} more)" if len(distinct) > 1 else ""
            keys = tuple(self._keys.get(extent.start, ()))
            parts.append(FilePart(part, distinct[0] + shared, end - start, keys=keys, start=start))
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
    """The extent at an index that comes from the file."""
    if not 0 <= index < len(extents):
        raise damaged("it refers to data that does not exist")
    return extents[index]


def vector_extents(tables: Tables, slot: int) -> list[Extent]:
    """Where a vector of bytes is in each table."""
    starts, sizes = tables.extents(slot)
    return list(map(Extent, starts.tolist(), sizes.tolist()))
