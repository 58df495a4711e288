"""The block in which a rewritten program says how its methods relate to the exported ones.

It follows the identifier and the extended header, if there is one. No table refers to it, so ExecuTorch ignores it.
It starts with a magic, its size and the CRC-32 of the rest, as little-endian u32. The magic says what follows:

    "os00"  Methods were only reordered. For each: u32 index of the method, u32 number of steps, and the original step
            of each step, in 1, 2 or 4 bytes: the fewest that hold the last.
    "an00"  Some method was restructured. Lists of numbers follow, each as its length and then each number's difference
            from the one before, all in zigzag LEB128. The first has the methods' indexes. For each method come its
            `steps`, `added`, `dropped`, parts, their wholes and its rebuilt delegates, and then each one's `nodes`.

A rewritten program that has nothing to say has the four bytes "eo00" there. Each shows who wrote the file.

An ETRecord that is written for such a program goes by the new steps. Its zip comment says so: "et_perfetto order "
and then JSON, with the `order_id` of each such method by name. Its `delegate_map` has one more entry than there are
methods, which ExecuTorch passes over: by method, the `order`, `added` and `partitions` of its `RecordGraph`.
"""

import json
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice, pairwise

from ...errors import FormatError
from ...model.ancestry import ADDED_NODE, Ancestry
from ...model.program import StoredMethod
from ...model.record import order_id

_REORDERED = b"os00"
RESTRUCTURED = b"an00"
NOTHING_REORDERED = b"eo00"
PREFIX = struct.Struct("<4sII")
_METHOD = struct.Struct("<II")
_COMMENT = b"et_perfetto order "
RECORD_KEY = "et_perfetto ancestry"
# A number has 32 bits, and its difference from another 33.
_MOST_BITS = 35


def encode(ancestries: Mapping[int, Ancestry]) -> bytes:
    """The block for these methods, by index, or the bare mark if all are as they were exported."""
    told = {method: each for method, each in sorted(ancestries.items()) if not each.is_as_exported}
    if not told:
        return NOTHING_REORDERED
    if any(each.is_restructured for each in told.values()):
        lists = [list(told), *(numbers for each in told.values() for numbers in _lists_of(each))]
        magic, body = RESTRUCTURED, b"".join(map(_pack_list, lists))
    else:
        magic, body = _REORDERED, b"".join(_pack_order(method, each.steps) for method, each in told.items())
    return PREFIX.pack(magic, PREFIX.size + len(body), zlib.crc32(body)) + body


def size_of(prefix: bytes, room: int) -> int:
    """The size of the block that starts with these bytes and has at most `room`, or 0 if none does."""
    if len(prefix) < PREFIX.size or not prefix.startswith((_REORDERED, RESTRUCTURED)):
        return 0
    size: int = PREFIX.unpack_from(prefix)[1]
    if not PREFIX.size < size <= room:
        raise _damaged()
    return size


def decode(block: bytes, step_counts: Sequence[int]) -> dict[int, Ancestry]:
    """By the method's index. `step_counts` has the number of instructions in each method."""
    magic, _, checksum = PREFIX.unpack_from(block)
    body = block[PREFIX.size :]
    if zlib.crc32(body) != checksum:
        raise _damaged()
    found: dict[int, Ancestry] = {}
    for method, ancestry in _unpack_ancestries(body) if magic == RESTRUCTURED else _unpack_orders(body):
        if method in found or not 0 <= method < len(step_counts) or len(ancestry.steps) != step_counts[method]:
            raise _damaged()
        found[method] = ancestry
    return found


def require_fitting(ancestry: Ancestry, method: StoredMethod) -> None:
    """Raises unless the method's values and instructions can be what the ancestry says."""
    has_jumps = any(each.kind not in ("kernel", "delegate") for each in method.instructions)
    called = {each.delegate_index for each in method.instructions}
    if (has_jumps and ancestry.is_restructured) or not called.issuperset(ancestry.nodes):
        raise _damaged()
    for index, whole_index in ancestry.wholes.items():
        part, whole = method.tensors.get(index), method.tensors.get(whole_index)
        if part is None or whole is None or whole_index in ancestry.wholes or part.dynamic or whole.dynamic:
            raise _damaged()
        if part.mem_id is None:
            is_inside = part.is_constant and whole.is_constant and part.data_key == whole.data_key
        else:
            is_inside = part.mem_id == whole.mem_id and 0 <= part.offset - whole.offset <= whole.size - part.size
        if not is_inside:
            raise FormatError(f"in {method.name}, value {index} lies outside value {whole_index}, whose part it is")


def comment_on(ancestries: Mapping[str, Ancestry | None]) -> bytes:
    """For the record of a program whose methods, by name, have these ancestries."""
    return _COMMENT + json.dumps({name: order_id(each.steps) for name, each in ancestries.items() if each}).encode()


def orders_in(comment: bytes) -> dict[str, int] | None:
    """What `comment_on` wrote, or None for the record of an export."""
    return dict(json.loads(comment.removeprefix(_COMMENT))) if comment.startswith(_COMMENT) else None


def _pack_order(method: int, steps: Sequence[int]) -> bytes:
    return _METHOD.pack(method, len(steps)) + _steps_layout(len(steps)).pack(*steps)


def _unpack_orders(body: bytes) -> Iterator[tuple[int, Ancestry]]:
    position = 0
    while position < len(body):
        try:
            method, count = _METHOD.unpack_from(body, position)
            layout = _steps_layout(count)
            ancestry = Ancestry(list(layout.unpack_from(body, position + _METHOD.size)))
        except struct.error:
            raise _damaged() from None
        if ancestry.is_restructured:
            raise _damaged()
        yield method, ancestry
        position += _METHOD.size + layout.size


def _steps_layout(count: int) -> struct.Struct:
    code = "B" if count <= 1 << 8 else "H" if count <= 1 << 16 else "I"
    return struct.Struct(f"<{count}{code}")


def _lists_of(ancestry: Ancestry) -> list[Sequence[int]]:
    parts, delegates = sorted(ancestry.wholes), sorted(ancestry.nodes)
    wholes = [ancestry.wholes[part] for part in parts]
    nodes = [ancestry.nodes[delegate] for delegate in delegates]
    return [ancestry.steps, sorted(ancestry.added), sorted(ancestry.dropped), parts, wholes, delegates, *nodes]


def _unpack_ancestries(body: bytes) -> Iterator[tuple[int, Ancestry]]:
    numbers = _unpack_numbers(body)
    for method in _take_list(numbers):
        steps, added, dropped, parts, wholes, delegates = (_take_list(numbers) for _ in range(6))
        nodes = {delegate: _take_list(numbers, least=ADDED_NODE) for delegate in delegates}
        if len(parts) != len(wholes) or max(added, default=-1) >= len(steps) or set(dropped) & set(steps):
            raise _damaged()
        yield (
            method,
            Ancestry(steps, frozenset(added), nodes, dict(zip(parts, wholes, strict=True)), frozenset(dropped)),
        )
    if next(numbers, None) is not None:
        raise _damaged()


def _pack_list(numbers: Sequence[int]) -> bytes:
    packed = bytearray()
    for number in (len(numbers), *(later - earlier for earlier, later in pairwise((0, *numbers)))):
        rest = 2 * number if number >= 0 else -2 * number - 1
        while rest > 0x7F:
            packed.append(rest & 0x7F | 0x80)
            rest >>= 7
        packed.append(rest)
    return bytes(packed)


def _unpack_numbers(body: bytes) -> Iterator[int]:
    number = bits = 0
    for byte in body:
        number, bits = number | (byte & 0x7F) << bits, bits + 7
        if bits > _MOST_BITS:
            break
        if byte <= 0x7F:
            yield -(number + 1) // 2 if number % 2 else number // 2
            number = bits = 0
    if bits:
        raise _damaged()


def _take_list(numbers: Iterator[int], least: int = 0) -> list[int]:
    length = next(numbers, -1)
    found = list(accumulate(islice(numbers, max(length, 0))))
    if len(found) != length or min(found, default=least) < least:
        raise _damaged()
    return found


def _damaged() -> FormatError:
    return FormatError("its list of the instructions' original order is damaged")
