"""Rebuilds the generated files: the proto descriptor, and the docs made from the SQL's comments."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2

ROOT = Path(__file__).resolve().parent.parent


def descriptor() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptor")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iprotos", f"--descriptor_set_out={output}"]
        subprocess.run([*protoc, "et_perfetto.proto"], cwd=ROOT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    # Every trace embeds this, and the trace processor has no use for JSON names.
    for message in files.file[0].message_type:
        for field in (*message.field, *message.extension):
            field.ClearField("json_name")
    return files.SerializeToString(deterministic=True)


if __name__ == "__main__":
    (ROOT / "protos/et_perfetto.descriptor").write_bytes(descriptor())
