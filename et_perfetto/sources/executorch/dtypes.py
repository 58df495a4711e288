"""ExecuTorch's scalar types. Packed sub-byte types take a byte per element."""

from ...errors import UPGRADE, FormatError

_DTYPES = {
    0: ("uint8", 1),
    1: ("int8", 1),
    2: ("int16", 2),
    3: ("int32", 4),
    4: ("int64", 8),
    5: ("float16", 2),
    6: ("float32", 4),
    7: ("float64", 8),
    # The schema's enum lacks the complex types, but the emitter writes them.
    8: ("complex32", 4),
    9: ("complex64", 8),
    10: ("complex128", 16),
    11: ("bool", 1),
    12: ("qint8", 1),
    13: ("quint8", 1),
    14: ("qint32", 4),
    15: ("bfloat16", 2),
    16: ("quint4x2", 1),
    17: ("quint2x4", 1),
    22: ("bits16", 2),
    23: ("float8_e5m2", 1),
    24: ("float8_e4m3fn", 1),
    25: ("float8_e5m2fnuz", 1),
    26: ("float8_e4m3fnuz", 1),
    27: ("uint16", 2),
    28: ("uint32", 4),
    29: ("uint64", 8),
}


def scalar_type_of(name: str) -> int:
    """The number of a type that `describe` names."""
    return next(number for number, (own, _) in _DTYPES.items() if own == name)


def describe(scalar_type: int) -> tuple[str, int]:
    """The name and the size of one element."""
    if scalar_type not in _DTYPES:
        raise FormatError(f"it uses scalar type {scalar_type}, whose size this version does not know", UPGRADE)
    return _DTYPES[scalar_type]
