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

_Field = descriptor_pb2.FieldDescriptorProto
_REPEATED_EVENT_FIELDS = ("categories", "flow_ids", "terminating_flow_ids")
_EVENT_FIELDS = ("type", "track_uuid", "name", "counter_value", *_REPEATED_EVENT_FIELDS)


def _event_class() -> Any:
    """A TrackEvent with our extensions as plain fields, in a private pool.

    It encodes to the same bytes, takes one constructor call, and registers nothing on
    the TrackEvent that the rest of the process shares.
    """
    file = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET).file[0]
    del file.dependency[:]
    holder = next(message for message in file.message_type if message.name == "Extensions")
    for extension in holder.extension:
        extension.ClearField("extendee")
        holder.field.append(extension)
    del holder.extension[:]
    for field in map(TrackEvent.DESCRIPTOR.fields_by_name.get, _EVENT_FIELDS):
        label = _Field.LABEL_REPEATED if field.name in _REPEATED_EVENT_FIELDS else _Field.LABEL_OPTIONAL
        kind = _Field.TYPE_INT32 if field.enum_type else field.type
        holder.field.add(name=field.name, number=field.number, type=kind, label=label)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("et_perfetto.Extensions"))


Event: Any = _event_class()
