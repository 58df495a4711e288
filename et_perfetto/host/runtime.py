"""Calls a program's methods in a child process, since the runtime aborts on some faults and logs to the terminal.

program = HostProgram("model.pte", data, pte.read(data, debug_info=False))
call = MethodCall("forward", generated_inputs.generate(program.stored.methods[0]))
first, second = execute(program, [call, call], keep_outputs=True).outputs
"""

import contextlib
import importlib.util
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .. import signals
from ..decoding.flatbuffer import Bytes
from ..errors import Error, InputError, OutputError
from ..model.method_call import MethodCall, Value
from ..model.program import Program
from . import generated_inputs
from .messages import DUMP_FILE, REPLY_FILE, REQUEST_FILE, Reply, Request, Stage, Watched

_INSTALL = "Install the live extra: pip install 'et-perfetto[live]'."
_OWN_RUNNER = "Use a runner that is built with"
_NAMED = 5
_LONGEST_REASON = 300
# Like `[op_embedding.cpp:57] Check failed (...)`, or with a level and a time in front when it is fatal.
_LOG_LINE = re.compile(r"^(?:[EF] [\d:.]+ executorch:|\[)(?P<file>\w+)\.\w+:\d+\] (?P<text>.*)", re.MULTILINE)
_COMPLAINT = re.compile(r"fail|error|assert|must|invalid|missing|not |cannot|attempt|unhandled", re.IGNORECASE)


class HostProgram(NamedTuple):
    """The bytes of a .pte and of its .ptd files. `name` is what messages call it."""

    name: str
    data: Bytes
    stored: Program
    data_files: Sequence[Bytes] = ()


class Execution(NamedTuple):
    """What `execute` was asked to bring back. Output tensors are contiguous."""

    calls: Sequence[MethodCall]
    # For each call.
    outputs: Sequence[list[Value]]
    dump: bytes
    watched: Watched | None


class MethodFailed(InputError):
    """A method stopped with an error or a crash, which other inputs might avoid."""

    def __init__(self, message: str, method: str | None = None) -> None:
        super().__init__(message)
        self.method = method


def require_runtime() -> None:
    """Raises unless ExecuTorch and PyTorch are installed. It imports neither."""
    if not all(map(importlib.util.find_spec, ("executorch", "torch"))):
        raise Error(f"Running a program needs ExecuTorch's runtime. {_INSTALL}")


def execute(
    program: HostProgram,
    calls: Sequence[MethodCall],
    *,
    record_dump: bool = False,
    keep_outputs: bool = False,
    share_arenas: bool = False,
    threads: int | None = None,
) -> Execution:
    """Loads the program afresh and makes the calls in order. A method keeps its state from one call to the next."""
    with _staged(program, calls) as (request, folder):
        request = request._replace(
            record_dump=record_dump, keep_outputs=keep_outputs, share_arenas=share_arenas, threads=threads
        )
        reply = _ask_child(program.name, request, folder)
        dump = (folder / DUMP_FILE).read_bytes() if (folder / DUMP_FILE).exists() else b""
    if record_dump and not dump:
        raise Error(
            "The installed ExecuTorch was built without the event tracer, so it records no times. "
            "Install a newer release, or build it with EXECUTORCH_ENABLE_EVENT_TRACER=ON."
        )
    return Execution(calls, reply.outputs, dump, reply.watched)


def execute_generated(
    program: HostProgram,
    methods: Sequence[str],
    *,
    record_dump: bool = False,
    keep_outputs: bool = False,
    threads: int | None = None,
    after: Sequence[MethodCall] = (),
) -> Execution:
    """Calls each of `methods` in turn with generated inputs, which are the same whenever a name repeats.

    The calls in `after` come first. A method that fails on its integers is tried again with zeros, then with ones.
    """
    stored = {method.name: method for method in program.stored.methods if method.name in methods}
    inputs = {name: generated_inputs.generate(method) for name, method in stored.items()}
    untried = {name: [0, 1] for name, method in stored.items() if generated_inputs.has_indexes(method)}
    while True:
        calls = [*after, *(MethodCall(name, inputs[name]) for name in methods)]
        try:
            return execute(program, calls, record_dump=record_dump, keep_outputs=keep_outputs, threads=threads)
        except MethodFailed as failure:
            name = failure.method or ""
            failed = inputs.get(name)
            while untried.get(name) and inputs[name] == failed:
                inputs[name] = generated_inputs.generate(stored[name], integers=untried[name].pop(0))
            if inputs.get(name) == failed:
                raise


def accepts(program: HostProgram, calls: Sequence[MethodCall]) -> list[bool]:
    """Whether each call ends without an error or a crash."""
    accepted: list[bool] = []
    while len(accepted) < len(calls):
        with _staged(program, calls[len(accepted) :]) as (request, folder):
            reply = _ask_child(program.name, request._replace(is_trial=True), folder)
        # A crash ends the process, and a new one goes on after that call.
        accepted += reply.accepted if reply.stage is Stage.DONE else (*reply.accepted, False)
    return accepted[: len(calls)]


@contextlib.contextmanager
def _staged(program: HostProgram, calls: Sequence[MethodCall]) -> Iterator[tuple[Request, Path]]:
    """A request for these calls, and a folder that holds the files that it names."""
    require_runtime()
    called = {call.method for call in calls}
    instructions = [each for method in program.stored.methods if method.name in called for each in method.instructions]
    try:
        with signals.unwinding_first(), tempfile.TemporaryDirectory(prefix="et-perfetto-") as name:
            folder = Path(name).resolve()
            request = Request(
                program=_saved(folder / "program.pte", program.data),
                data_files=[_saved(folder / f"{number}.ptd", data) for number, data in enumerate(program.data_files)],
                calls=list(calls),
                kernels={each.operator for each in instructions if each.kind == "kernel"},
                backends={each.delegate.backend for each in instructions if each.delegate},
            )
            yield request, folder
    except OSError as error:
        raise OutputError(
            f"{program.name}: cannot run it from a temporary folder ({error.strerror}). Check TMPDIR's free space."
        ) from None


def _saved(path: Path, data: Bytes) -> str:
    path.write_bytes(data)
    return str(path)


def _ask_child(name: str, request: Request, folder: Path) -> Reply:
    (folder / REQUEST_FILE).write_bytes(pickle.dumps(request))
    (folder / REPLY_FILE).write_bytes(pickle.dumps(Reply(Stage.IMPORTING)))
    child = subprocess.run(
        [sys.executable, "-m", f"{__package__}.child"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    reply: Reply = pickle.loads((folder / REPLY_FILE).read_bytes())
    # A crash on the way out takes nothing from the results.
    if reply.stage is not Stage.DONE and not (request.is_trial and reply.stage is Stage.RUNNING):
        raise _explain(name, reply, child.returncode, child.stdout.decode(errors="replace"))
    return reply


def _explain(name: str, reply: Reply, status: int, log: str) -> Error:
    if reply.missing_backends:
        missing = _listed(reply.missing_backends)
        return InputError(f"{name}: this machine's runtime lacks the backend {missing}. {_OWN_RUNNER} it.")
    if reply.missing_kernels:
        missing = _listed(reply.missing_kernels)
        return InputError(f"{name}: this machine's runtime has no kernel for {missing}. {_OWN_RUNNER} its kernels.")
    # The first complaint is the cause. Later ones only pass it up.
    logged = (line["text"] for line in _LOG_LINE.finditer(log) if not line["file"].startswith("cpuinfo"))
    reason = next(filter(_COMPLAINT.search, logged), reply.error or "no reason given")
    reason = " ".join(reason.split())[:_LONGEST_REASON].rstrip(".")
    if reply.stage is Stage.IMPORTING:
        return Error(f"ExecuTorch's runtime does not start ({reason}). {_INSTALL}")
    ending = "failed" if reply.error else f"crashed with {_status_name(status)}"
    if reply.stage is Stage.RUNNING:
        return MethodFailed(
            f"{name}: the runtime {ending} in {reply.method} ({reason}). "
            "Give inputs that the method accepts, or see what `et-perfetto check` says of the program.",
            reply.method,
        )
    return InputError(
        f"{name}: the runtime {ending} while {reply.stage.value} ({reason}). "
        "Install the ExecuTorch that exported it, and check the free memory."
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _status_name(status: int) -> str:
    return next((each.name for each in signal.Signals if each.value == -status), f"status {status}")
