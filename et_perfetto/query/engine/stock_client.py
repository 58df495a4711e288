"""Perfetto's own Python client, on the embedded engine."""

from collections.abc import Sequence
from typing import Any

from perfetto.trace_processor import TraceProcessor
from perfetto.trace_processor.rpc import TraceProcessorRpc

from .embedded import EmbeddedEngine


class _EmbeddedRpc(TraceProcessorRpc):
    """The stock one sends only queries."""

    def __init__(self, engine: EmbeddedEngine, protos: Any) -> None:
        super().__init__(engine.transport, protos)
        self._engine = engine

    def trace_summary(
        self,
        specs: Sequence[str | bytes],
        metric_ids: Sequence[str] | None = None,
        metadata_query_id: str | None = None,
    ) -> Any:
        """A spec is text, or an encoded message. Without `metric_ids`, every metric is computed."""
        wanted = {"run_all_metrics": True} if metric_ids is None else {"metric_ids": metric_ids}
        request = self.protos.TraceSummaryArgs(
            textproto_specs=[each for each in specs if isinstance(each, str)],
            proto_specs=[self.protos.TraceSummarySpec.FromString(each) for each in specs if isinstance(each, bytes)],
            computation_spec={**wanted, "metadata_query_id": metadata_query_id},
            output_format="BINARY_PROTOBUF",
        )
        stream = self.protos.TraceProcessorRpcStream(
            msg=[{"request": "TPM_SUMMARIZE_TRACE", "trace_summary_args": request}]
        )
        self.transport.send(stream.SerializeToString())
        [reply] = self.protos.TraceProcessorRpcStream.FromString(self.transport.read_all()).msg
        self._check_envelope(reply)
        return reply.trace_summary_result


class EmbeddedTraceProcessor(TraceProcessor):
    """It starts no shell."""

    def __init__(self, engine: EmbeddedEngine) -> None:
        self._engine = engine
        super().__init__()

    def _create_backend(self, remote: str | None, addr: str | None) -> Any:
        return _EmbeddedRpc(self._engine, self.protos)
