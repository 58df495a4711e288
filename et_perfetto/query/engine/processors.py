"""Starts a trace processor that has our SQL package: embedded, or a native shell."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfetto.common.exceptions import PerfettoException

from ... import progress, resources
from ...errors import SWITCH_ENGINE, EngineError
from .. import package
from .embedded import EmbeddedEngine

if TYPE_CHECKING:
    from .wasm_host import WasmTransport

ENGINE_VARIABLE = "ET_PERFETTO_TRACE_PROCESSOR"
_CHUNK = 2 << 20
# An encoded TPM_APPEND_TRACE_DATA. The engine sets up its protobuf importer on the first packet, which is slow.
_APPEND_EMPTY_PACKET = bytes.fromhex("0a07 1001 aa0602 0a00")


def stock_client(processor: Any) -> Any:
    """What `Launch.load` returned, as a `perfetto` TraceProcessor."""
    return processor.client if isinstance(processor, EmbeddedEngine) else processor


def _chunks(pieces: Sequence[bytes]) -> Iterator[bytes]:
    starts = [(piece, at) for piece in pieces for at in range(0, len(piece), _CHUNK)]
    return (piece[at : at + _CHUNK] for piece, at in progress.track("Loading the trace", starts))


@contextlib.contextmanager
def _package_argument() -> Iterator[str]:
    """Our package for a shell, which reads it as it starts, and takes its name from after the last forward slash.

    From v54 on, the last `@` starts a name. Earlier shells know no such syntax, so a copy is what suits both.
    """
    if "@" not in (folder := resources.SQL_PACKAGE.as_posix()):
        yield folder
        return
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary, package.NAME)
        copy.mkdir()
        for module in resources.SQL_PACKAGE.glob("*.sql"):
            shutil.copyfile(module, copy / module.name)
        yield copy.as_posix() + (f"@{package.NAME}" if "@" in temporary else "")


class Launch:
    """A trace processor for a trace that is still being written. The embedded one starts in the meantime."""

    def __init__(self, engine: str | os.PathLike[str] | None) -> None:
        """`engine` is a path, `download` or `embedded`. Without one, the environment decides."""
        self._choice = os.fspath(engine or os.environ.get(ENGINE_VARIABLE) or "embedded")
        self._transport: WasmTransport | None = None
        if self._choice == "embedded":
            # A fault in the input should be told first, so `load` tries again and raises then.
            with contextlib.suppress(EngineError):
                self._transport = _start_embedded()

    @property
    def is_embedded(self) -> bool:
        """A native shell may be newer, and read more."""
        return self._choice == "embedded"

    def load(self, ours: bytes, system: bytes = b"") -> Any:
        """The trace processor, with this trace in it, and the system trace that follows it."""
        trace = (ours, system)
        if self._choice != "embedded":
            return _start_native(self._choice, trace)
        self._transport = self._transport or _start_embedded()
        engine = EmbeddedEngine(self._transport)
        try:
            engine.register_package(package.NAME, package.modules())
            engine.load(_chunks(trace))
        except PerfettoException as error:
            if system:
                remedy = f"Record it again, or, if it is from a newer Perfetto, {SWITCH_ENGINE}"
                raise EngineError(f"The trace processor cannot read the system trace ({error}). {remedy}.") from None
            raise EngineError(f"The trace processor rejected the trace ({error}). Convert its inputs again.") from None
        return engine

    def abandon(self) -> None:
        """Frees what has started, when there will be no trace or it did not load."""
        if self._transport:
            self._transport.close()


def _start_embedded() -> "WasmTransport":
    try:
        from .wasm_host import WasmTransport
    except (ImportError, OSError, RuntimeError) as error:
        raise EngineError(
            f"The embedded trace processor needs wasmtime ({error}). Install it, or {SWITCH_ENGINE}."
        ) from None
    return WasmTransport(first_request=_APPEND_EMPTY_PACKET)


def _start_native(choice: str, trace: Sequence[bytes]) -> Any:
    from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig

    path = (
        None
        if choice == "download"
        else os.path.abspath(choice if os.path.isfile(choice) else shutil.which(choice) or choice)
    )
    if path and not os.path.isfile(path):
        raise EngineError(
            f"{choice}: there is no such trace processor. Give the path of trace_processor_shell, or `download`."
        )
    try:
        # The stock client reports its download on stdout, where our results go.
        with contextlib.redirect_stdout(sys.stderr), _package_argument() as folder:
            config = TraceProcessorConfig(bin_path=path, add_sql_packages=[folder])
            return TraceProcessor(trace=_chunks(trace), config=config)
    except (PerfettoException, OSError, subprocess.SubprocessError) as error:
        cause = " ".join(str(error).split())[:300]
        raise EngineError(
            f"{choice}: the trace processor did not start ({cause}). Check it, or leave the option out."
        ) from None
