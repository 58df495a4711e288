"""Asks the embedded engine directly. Importing the stock client takes pandas along, and longer than a small report."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from perfetto.common.exceptions import PerfettoException

if TYPE_CHECKING:
    from .wasm_host import WasmTransport


class Cells(NamedTuple):
    """What a session reads of a query's result, under the names that the stock client has for it."""

    column_names: list[str]
    column_count: int
    cells: list[Any]


@cache
def _stream_class() -> Any:
    described = (files("perfetto") / "trace_processor" / "trace_processor.descriptor").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(described).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("perfetto.protos.TraceProcessorRpcStream"))


def _cells(batch: Any) -> Iterator[Any]:
    """A batch lists the type of each cell, and then the values of each type."""
    text = batch.string_cells if isinstance(batch.string_cells, str) else batch.string_cells.decode(errors="ignore")
    by_type: dict[int, Iterator[Any]] = {
        batch.CELL_NULL: itertools.repeat(None),
        batch.CELL_VARINT: iter(batch.varint_cells),
        batch.CELL_FLOAT64: iter(batch.float64_cells),
        batch.CELL_STRING: iter(text.split("\0")),
        batch.CELL_BLOB: iter(batch.blob_cells),
    }
    return map(next, map(by_type.__getitem__, batch.cells))


class EmbeddedEngine:
    """The WebAssembly engine in this process."""

    def __init__(self, transport: "WasmTransport") -> None:
        self.transport = transport

    def request(self, method: str, result: str, **fields: Any) -> list[Any]:
        """Sends one RPC, and returns the field `result` of each reply."""
        self.transport.send(_stream_class()(msg=[{"request": method, **fields}]).SerializeToString())
        replies = _stream_class().FromString(self.transport.read_all()).msg
        for reply in replies:
            if error := reply.fatal_error or getattr(reply, result).error:
                raise PerfettoException(error)
        return [getattr(reply, result) for reply in replies]

    def register_package(self, name: str, modules: Mapping[str, str]) -> None:
        """Makes SQL modules available to INCLUDE."""
        package = {"package_name": name, "modules": [{"name": key, "sql": sql} for key, sql in modules.items()]}
        self.request("TPM_REGISTER_SQL_PACKAGE", "register_sql_package_result", register_sql_package_args=package)

    def load(self, chunks: Iterable[bytes]) -> None:
        """Hands over a whole trace."""
        for chunk in chunks:
            self.request("TPM_APPEND_TRACE_DATA", "append_result", append_trace_data=chunk)
        self.request("TPM_FINALIZE_TRACE_DATA", "finalize_data_result")

    def query(self, sql: str) -> Cells:
        """The rows of the last statement, end to end."""
        results = self.request("TPM_QUERY_STREAMING", "query_result", query_args={"sql_query": sql})
        names = list(results[0].column_names)
        return Cells(names, len(names), [cell for each in results for batch in each.batch for cell in _cells(batch)])

    def close(self) -> None:
        """Frees the engine's memory."""
        self.transport.close()

    # The transport's callbacks into WebAssembly keep it alive until it is closed.
    __del__ = close

    @cached_property
    def client(self) -> Any:
        """A stock TraceProcessor on this engine."""
        from .stock_client import EmbeddedTraceProcessor

        return EmbeddedTraceProcessor(self)
