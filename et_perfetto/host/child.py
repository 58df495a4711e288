"""The process in which the runtime runs. `runtime` starts it in the folder that holds its request."""

import contextlib
import importlib
import pickle
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..model.method_call import Array, Value
from .messages import DUMP_FILE, REPLY_FILE, REQUEST_FILE, Reply, Request, Stage
from .watching import Watch

# By the namespace of their operators, the modules that register more kernels when they are imported.
_KERNEL_LIBRARIES = {
    "quantized_decomposed": "executorch.kernels.quantized",
    "llama": "executorch.extension.llm.custom_ops.custom_ops",
    "preprocess": "executorch.extension.llm.custom_ops.op_tile_crop_aot",
}


class _Progress:
    """The reply so far, which is always on disk too."""

    def __init__(self) -> None:
        self._reply = Reply(Stage.IMPORTING)

    def update(self, **fields: Any) -> None:
        self._reply = self._reply._replace(**fields)
        unfinished = Path(f"{REPLY_FILE}.partial")
        unfinished.write_bytes(pickle.dumps(self._reply))
        unfinished.replace(REPLY_FILE)


def _load_kernels(runtime: Any, kernels: set[str]) -> tuple[str, ...]:
    """Returns those that no library has."""
    namespaces = {kernel.partition("::")[0] for kernel in kernels.difference(runtime._get_operator_names())}
    for namespace in sorted(namespaces & _KERNEL_LIBRARIES.keys()):
        # A build without the library fails in several ways. Its kernels are then reported as missing.
        with contextlib.suppress(Exception):
            importlib.import_module(_KERNEL_LIBRARIES[namespace])
    return tuple(sorted(kernels.difference(runtime._get_operator_names())))


def _one_data_file(paths: list[str]) -> str | None:
    """The Python runtime takes one .ptd, so several are merged."""
    if len(paths) < 2:
        return paths[0] if paths else None
    from dataclasses import replace

    from executorch.exir._serialize._cord import Cord
    from executorch.exir._serialize.data_serializer import DataPayload
    from executorch.extension.flat_tensor.serialize.serialize import FlatTensorSerializer

    serializer, entries = FlatTensorSerializer(), {}
    buffers: list[bytes] = []
    for path in paths:
        payload = serializer.deserialize(Cord(Path(path).read_bytes()))
        for key, entry in payload.named_data.items():
            entries[key] = replace(entry, buffer_index=len(buffers))
            buffers.append(payload.buffers[entry.buffer_index])
    merged = Path("merged.ptd").resolve()
    with merged.open("wb") as sink:
        serializer.serialize(DataPayload(buffers, entries)).write_to_file(sink)
    return str(merged)


def _to_torch(value: Value) -> Any:
    import torch

    if not isinstance(value, Array):
        return value
    stored = torch.empty([value.shape[dim] for dim in value.dim_order], dtype=getattr(torch, value.dtype))
    if value.data:
        stored.view(-1).view(torch.uint8).copy_(torch.frombuffer(bytearray(value.data), dtype=torch.uint8))
    return stored.permute([value.dim_order.index(dim) for dim in range(len(value.shape))])


def _from_torch(value: Any) -> Value:
    import torch

    if value is None or isinstance(value, int | float | str):
        return value
    contiguous = torch.empty(value.shape, dtype=value.dtype).copy_(value)
    data = contiguous.view(-1).view(torch.uint8).numpy().tobytes()
    return Array(str(value.dtype).removeprefix("torch."), tuple(value.shape), tuple(range(value.dim())), data)


def _serve(request: Request, progress: _Progress) -> None:
    from executorch.extension.pybindings import portable_lib as runtime

    # A delegate keeps the pool that it was loaded with.
    if request.threads:
        runtime._unsafe_reset_threadpool(request.threads)
    registered = request.backends.intersection(runtime._get_registered_backend_names())
    progress.update(
        stage=Stage.LOADING,
        missing_kernels=_load_kernels(runtime, request.kernels),
        missing_backends=tuple(sorted(request.backends - set(filter(runtime._is_available, registered)))),
    )
    data_path = _one_data_file(request.data_files)
    if request.is_trial:
        _try_each(request, partial(runtime._load_for_executorch, request.program, data_path=data_path), progress)
        return
    watch = Watch()
    # A module gives each method arenas of its own, so that one method cannot spoil another's state.
    load = runtime._load_program if request.share_arenas else runtime._load_for_executorch
    module = load(request.program, data_path=data_path, enable_etdump=request.record_dump)

    @cache
    def method_named(name: str) -> Any:
        return module.load_method(name) if request.share_arenas else partial(module.run_method, name)

    outputs, method = [], None
    for call in request.calls:
        if call.method != method:
            progress.update(stage=Stage.RUNNING, method=(method := call.method))
        # Made anew for each call, since a method can write to its inputs.
        arguments = [_to_torch(value) for value in call.inputs]
        with watch.call():
            results = method_named(call.method)(arguments)
        if request.keep_outputs:
            outputs.append([_from_torch(result) for result in results])
        # Or the next call would find them still in memory.
        del arguments, results
    watch.sample_memory()
    progress.update(stage=Stage.SAVING, method=None)
    if request.record_dump and module.has_etdump():
        module.write_etdump_result_to_file(DUMP_FILE, None)
    progress.update(stage=Stage.DONE, outputs=tuple(outputs), watched=watch.watched)


def _try_each(request: Request, load: Callable[[], Any], progress: _Progress) -> None:
    module, accepted = None, []
    for call in request.calls:
        module = module or load()
        progress.update(stage=Stage.RUNNING)
        try:
            module.run_method(call.method, [_to_torch(value) for value in call.inputs])
        except RuntimeError:
            module = None
        accepted.append(module is not None)
        progress.update(accepted=tuple(accepted))
    progress.update(stage=Stage.DONE)


def main() -> None:
    """Answers the request in the current folder."""
    progress = _Progress()
    try:
        _serve(pickle.loads(Path(REQUEST_FILE).read_bytes()), progress)
    except Exception as error:
        progress.update(error=str(error) or type(error).__name__)


if __name__ == "__main__":
    main()
