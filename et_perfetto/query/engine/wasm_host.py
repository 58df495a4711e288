"""Runs the trace processor's WebAssembly build in this process, as a transport for its RPC protocol."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures import TimeoutError as StillRunning
from functools import partial
from typing import Any

import wasmtime

from ...errors import SWITCH_ENGINE, EngineError
from . import wasm_module

_REQUEST_BYTES = 4 << 20
_PAGE = 1 << 16
HEAP_LIMIT = (4 << 30) - (1 << 20)
_NOT_IMPLEMENTED = -52
_UNSIGNED = 0xFFFFFFFF
# On Windows before Python 3.14, Ctrl-C does not end a wait, and is seen only after it.
_WAKE_SECONDS = 0.1
OUT_OF_MEMORY = (
    f"The embedded trace processor ran out of its 4 GiB of memory. Narrow the input or query, or {SWITCH_ENGINE}."
)


class WasmTransport:
    """One instance of the engine. Once it is closed, interrupted or crashed, every `send` raises an EngineError.

    It starts in the background, and then handles `first_request`, whose reply is dropped.
    """

    def __init__(self, first_request: bytes = b"") -> None:
        self._replies = bytearray()
        self._read_position = 0
        self._heap_exhausted = False
        self._stopped: str | None = None
        try:
            boot = self._instantiate()
        except wasmtime.WasmtimeError as error:
            cause = str(error).strip().splitlines()[-1].strip()
            raise EngineError(f"The embedded trace processor cannot start ({cause}). Please {SWITCH_ENGINE}.") from None
        self._begin(boot, partial(self._deliver, first_request))

    def _instantiate(self) -> Callable[[], None]:
        """Returns the rest of the start. That is nearly all WebAssembly, so it can run beside Python."""
        self._engine, module = wasm_module.load()
        self._store = store = wasmtime.Store(self._engine)
        # No files, environment or standard streams: the engine's own logging goes nowhere.
        store.set_wasi(wasmtime.WasiConfig())
        store.set_epoch_deadline(1)
        hooks: dict[str | None, Callable[..., Any]] = {
            "emscripten_get_now": lambda: time.monotonic() * 1000,
            "emscripten_date_now": lambda: time.time() * 1000,
            "emscripten_get_heap_max": lambda: HEAP_LIMIT - (1 << 32) * (HEAP_LIMIT >> 31),
            "emscripten_resize_heap": self._grow_heap,
            "_abort_js": self._abort,
            "__assert_fail": self._abort,
        }
        with wasmtime.Linker(self._engine) as linker:
            linker.define_wasi()
            for needed in module.imports:
                if needed.module == "env" and isinstance(needed.type, wasmtime.FuncType):
                    result = _NOT_IMPLEMENTED if needed.type.results else None
                    hook = hooks.get(needed.name, lambda *_, result=result: result)
                    linker.define_func("env", needed.name or "", needed.type, hook)
            exports: Any = linker.instantiate(store, module).exports(store)
        self._memory, self._on_request = exports["memory"], exports["trace_processor_on_rpc_request"]
        exports["emscripten_stack_init"](store)
        exports["__wasm_call_ctors"](store)
        on_reply = wasmtime.Func(store, wasmtime.FuncType([wasmtime.ValType.i32()] * 2, []), self._on_reply)
        callback = exports["__indirect_function_table"].grow(store, 1, on_reply)
        rpc_init = exports["trace_processor_rpc_init"]

        def boot() -> None:
            self._request_at: int = rpc_init(store, callback, _REQUEST_BYTES) & _UNSIGNED

        return boot

    def _abort(self, *_: int) -> None:
        raise wasmtime.Trap("abort")

    def _grow_heap(self, wanted: int) -> int:
        """Returning 0 lets SQLite report exhaustion and recover. Raising would break the instance."""
        wanted &= _UNSIGNED
        size = self._memory.data_len(self._store)
        try:
            if wanted <= HEAP_LIMIT:
                target = min(HEAP_LIMIT, max(wanted, size + size // 4))
                self._memory.grow(self._store, -(-(target - size) // _PAGE))
                return 1
        except wasmtime.WasmtimeError:
            pass
        self._heap_exhausted = True
        return 0

    def _on_reply(self, pointer: int, length: int) -> None:
        start = pointer & _UNSIGNED
        self._replies += self._memory.read(self._store, start, start + (length & _UNSIGNED))

    def _deliver(self, data: bytes) -> None:
        for start in range(0, len(data), _REQUEST_BYTES):
            piece = bytearray(data[start : start + _REQUEST_BYTES])
            self._memory.write(self._store, piece, self._request_at)
            self._on_request(self._store, len(piece))

    def send(self, data: bytes) -> None:
        """All replies have arrived when this returns."""
        if self._stopped:
            raise EngineError(f"The trace processor {self._stopped}. Load the trace again.")
        with self._stopping_on_failure():
            self._wait()
            self._replies, self._read_position, self._heap_exhausted = bytearray(), 0, False
            self._begin(partial(self._deliver, data))
            self._wait()

    def _begin(self, *steps: Callable[[], None]) -> None:
        """On a thread, since Python handles Ctrl-C only on the main one, and not while that is inside WebAssembly."""
        outcome: Future[None] = Future()

        def work() -> None:
            try:
                for step in steps:
                    step()
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        self._store.set_epoch_deadline(1)
        self._outcome, self._worker = outcome, threading.Thread(target=work, daemon=True)
        self._worker.start()

    def _wait(self) -> None:
        while not self._outcome.done():
            with contextlib.suppress(StillRunning):
                self._outcome.exception(_WAKE_SECONDS)
        self._outcome.result()

    @contextlib.contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (wasmtime.Trap, wasmtime.WasmtimeError):
            self._discard("crashed earlier")
            if self._heap_exhausted:
                raise EngineError(OUT_OF_MEMORY) from None
            raise EngineError(
                "The embedded trace processor crashed, as a very deeply nested query can make it. "
                f"Simplify the query, or {SWITCH_ENGINE}."
            ) from None
        except BaseException:
            self._engine.increment_epoch()
            self._discard("was interrupted")
            raise

    def read(self, size: int) -> bytes:
        """The next bytes of the replies to the last `send`."""
        start, self._read_position = self._read_position, self._read_position + size
        if self._read_position > len(self._replies):
            self._discard("stopped answering")
            raise EngineError(f"The embedded trace processor did not answer. Please {SWITCH_ENGINE}.")
        return bytes(self._replies[start : self._read_position])

    def read_all(self) -> bytes:
        """All the replies to the last `send`, of which there must be some."""
        return self.read(max(1, len(self._replies)))

    def _discard(self, reason: str) -> None:
        if not self._stopped:
            if self._worker.is_alive():
                self._worker.join()
            self._stopped = reason
            self._replies = bytearray()
            self._store.close()

    def close(self) -> None:
        """Frees the instance's memory. Closing again does nothing."""
        self._discard("is closed")
