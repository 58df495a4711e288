"""Loads a pickle of plain containers and scalars, and refuses every other opcode."""

import io
import pickle
import struct
from collections.abc import Callable
from typing import Any, ClassVar

from ..errors import FormatError, damaged
from .flatbuffer import Bytes

_REFUSED = (
    *(pickle.GLOBAL, pickle.STACK_GLOBAL, pickle.INST, pickle.OBJ, pickle.EXT1, pickle.EXT2, pickle.EXT4),
    *(pickle.REDUCE, pickle.BUILD, pickle.NEWOBJ, pickle.NEWOBJ_EX, pickle.PERSID, pickle.BINPERSID),
    *(pickle.BYTEARRAY8, pickle.NEXT_BUFFER, pickle.READONLY_BUFFER),
    *(pickle.EMPTY_SET, pickle.ADDITEMS, pickle.FROZENSET),
)
# Where each opcode finds its keys on the stack: below one value, or alternating with values.
_ONE_KEY, _MANY_KEYS = slice(-2, -1), slice(0, None, 2)
_STANDARD: dict[int, Callable[[Any], None]] = pickle._Unpickler.dispatch


def _refuse(unpickler: Any) -> None:
    raise FormatError(
        "the pickle refers to a class or function (a global), which could run code, so it was not loaded",
        "Pass a snapshot from torch.cuda.memory._dump_snapshot()",
    )


def _with_plain_keys(opcode: bytes, keys: slice) -> Callable[[Any], None]:
    """Hashing a tuple that contains one tuple many times over can take for ever."""

    def load(unpickler: Any) -> None:
        for key in unpickler.stack[keys]:
            if isinstance(key, tuple) and any(isinstance(part, tuple) for part in key):
                raise damaged("a dictionary key is a nested tuple")
        _STANDARD[ord(opcode)](unpickler)

    return load


class _PlainUnpickler(pickle._Unpickler):
    """The Python implementation: the C one allocates whatever length or memo index a file claims."""

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **_STANDARD,
        **{ord(opcode): _refuse for opcode in _REFUSED},
        ord(pickle.SETITEM): _with_plain_keys(pickle.SETITEM, _ONE_KEY),
        ord(pickle.SETITEMS): _with_plain_keys(pickle.SETITEMS, _MANY_KEYS),
        ord(pickle.DICT): _with_plain_keys(pickle.DICT, _MANY_KEYS),
    }


def load(data: Bytes) -> Any:
    """Runs no code from the file. Raises FormatError for a pickle that would, or that is damaged."""
    try:
        return _PlainUnpickler(io.BytesIO(data)).load()
    except (
        pickle.UnpicklingError,
        struct.error,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        AssertionError,
        DeprecationWarning,
    ):
        raise damaged("it is not a whole pickle") from None
