"""Takes a user's inputs for a method: arrays, tensors and numbers, or .npy and .npz files of them."""

import os
import zipfile
import zlib
from collections.abc import Iterable
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError, InputError
from ..model.method_call import Value
from ..model.program import StoredMethod, TensorValue
from ..sources.opening import archives, sniff, unwrapping
from ..sources.opening.inputs import blamed_on
from ..units import count_of
from . import arrays
from .generated_inputs import traced_scalar

# numpy's codes for booleans, integers, floats and complex numbers.
_NUMBER_KINDS = "biufc"
_SAVE = "Save the inputs with numpy.save or numpy.savez"
_UNREADABLE = (ValueError, EOFError, SyntaxError, NotImplementedError, TokenError, zipfile.BadZipFile, zlib.error)


class Given(NamedTuple):
    """One input. `name` is what messages call it."""

    name: str
    values: NDArray[Any]


def read(items: Iterable[object]) -> list[Given]:
    """An .npz gives its arrays in the order that they were saved."""
    found: list[Given] = []
    for item in items:
        if isinstance(item, str | os.PathLike):
            found += _read_file(os.fsdecode(item))
        else:
            found.append(_from_object(f"inputs[{len(found)}]", item))
    return found


def _read_file(path: str) -> list[Given]:
    with blamed_on(path), open(path, "rb") as file:
        _require_numpy_file(file)
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return [Given(path, loaded)]
            return [Given(f"{key} in {path}", np.asarray(loaded[key])) for key in loaded.files]
        except _UNREADABLE:
            raise FormatError("it is not a whole .npy or .npz file of numbers", _SAVE) from None


def _require_numpy_file(file: BinaryIO) -> None:
    """numpy takes any zip archive for an .npz, and its members for arrays."""
    head = unwrapping.head_of(file)
    members = (archives.member_names(file) if head.startswith(b"PK") else None) or []
    if sniff.is_legacy_torch_save(head) or archives.is_torch_save(members):
        raise FormatError(
            "it is a torch.save file, which is not read since loading one can run code",
            'Give an .npz, as from numpy.savez("inputs.npz", *(tensor.numpy() for tensor in inputs))',
        )
    if not all(name.endswith(".npy") for name in members):
        raise FormatError("it is a zip archive, but not an .npz file", _SAVE)


def _from_object(name: str, item: Any) -> Given:
    if hasattr(item, "detach"):
        tensor = item.detach().cpu()
        item = tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    try:
        return Given(name, np.asarray(item))
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array. Give an array, a tensor, a number or a path.") from None


def fit(method: StoredMethod, given: list[Given]) -> list[Value]:
    """Checks them against the method. Its inputs that are no tensors may be left out, all together."""
    tensor_count = sum(index in method.tensors for index in method.inputs)
    if len(given) not in (len(method.inputs), tensor_count):
        wanted = ", ".join(_described(method.tensors[index]) for index in method.inputs if index in method.tensors)
        raise InputError(
            f"{method.name} takes {count_of(tensor_count, 'tensor')}, but got {len(given)}. "
            f"Give, in this order: {wanted or 'none'}."
        )
    remaining, inputs = iter(given), []
    for position, index in enumerate(method.inputs):
        place = f"input {position} of {method.name}"
        if index in method.tensors:
            inputs.append(_fitted(next(remaining), method.tensors[index], place))
            continue
        inputs.append(traced := traced_scalar(method, position))
        if len(given) > tensor_count and (scalar := next(remaining)).values.tolist() != traced:
            raise InputError(f"{scalar.name}: {place} was exported as the constant {traced}. Give that value.")
    return inputs


def _described(tensor: TensorValue) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}" + (" or smaller" if tensor.dynamic else "")


def _fitted(given: Given, tensor: TensorValue, place: str) -> Value:
    values = given.values
    is_within = values.ndim == len(tensor.shape) and all(np.less_equal(values.shape, tensor.shape))
    if not (is_within if tensor.dynamic else values.shape == tensor.shape) or not _converts(values, tensor):
        raise InputError(
            f"{given.name}: it is {values.dtype.name}{list(values.shape)}, but {place} is {_described(tensor)}. "
            "Give an array like that."
        )
    return arrays.laid_out(values, tensor)


def _converts(values: NDArray[Any], tensor: TensorValue) -> bool:
    """Floats may be rounded, since numpy makes float64 by default. Integers must keep their values."""
    wanted = arrays.numpy_dtype(tensor)
    if wanted is None or values.dtype.kind not in _NUMBER_KINDS:
        return False
    if values.dtype.kind in "iu" and wanted.kind in "iu":
        return bool(np.array_equal(values.astype(wanted), values))
    return values.dtype.kind == wanted.kind
