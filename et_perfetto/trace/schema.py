"""The protobuf classes that traces are written with."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from .. import resources

FORMAT_VERSION = 2
# As in pyproject.toml. Asking the installed metadata is slow, and a checkout may have none.
WRITER_VERSION = "0.2.0"

DESCRIPTOR_SET = resources.DESCRIPTOR.read_bytes()

_STUB = descriptor_pb2.FileDescriptorSet.FromString(resources.STUB_DESCRIPTOR.read_bytes()).file[0]
# Private, so that nothing is registered on the classes that the rest of the process may share.
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(_STUB)


def _class_of(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))


Trace = _class_of("perfetto.protos.Trace")
TracePacket = _class_of("perfetto.protos.TracePacket")
TrackEvent = _class_of("perfetto.protos.TrackEvent")
TrackDescriptor = _class_of("perfetto.protos.TrackDescriptor")
CounterDescriptor = _class_of("perfetto.protos.CounterDescriptor")


def _event_class() -> Any:
    """A TrackEvent with our extensions as plain fields. It encodes to the same bytes, in one constructor call."""
    file = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET).file[0]
    holder = next(message for message in file.message_type if message.name == "Extensions")
    for extension in holder.extension:
        extension.ClearField("extendee")
        holder.field.append(extension)
    del holder.extension[:]
    holder.field.extend(next(message for message in _STUB.message_type if message.name == "TrackEvent").field)
    _POOL.Add(file)
    return _class_of("et_perfetto.Extensions")


Event: Any = _event_class()
