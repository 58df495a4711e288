"""The protobuf classes that traces are written with."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from perfetto.protos.perfetto.trace import perfetto_trace_pb2

from .. import resources

FORMAT_VERSION = 1

Trace: Any = perfetto_trace_pb2.Trace
TracePacket: Any = perfetto_trace_pb2.TracePacket
TrackEvent: Any = perfetto_trace_pb2.TrackEvent
TrackDescriptor: Any = perfetto_trace_pb2.TrackDescriptor
CounterDescriptor: Any = perfetto_trace_pb2.CounterDescriptor

DESCRIPTOR_SET = resources.DESCRIPTOR.read_bytes()


def _arguments_class() -> Any:
    """Our extensions as the plain fields of one message, in a private pool.

    Its bytes appended to a TrackEvent's are that event with the extensions set, and
    nothing is registered on the TrackEvent that the rest of the process shares.
    """
    file = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET).file[0]
    del file.dependency[:]
    holder = next(message for message in file.message_type if message.name == "Extensions")
    for extension in holder.extension:
        extension.ClearField("extendee")
        holder.field.append(extension)
    del holder.extension[:]
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("et_perfetto.Extensions"))


Arguments: Any = _arguments_class()
