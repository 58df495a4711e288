"""What `runtime` and its child process tell each other, through files in a folder of their own."""

from enum import Enum
from typing import NamedTuple

from ..model.method_call import MethodCall, Value

REQUEST_FILE = "request"
REPLY_FILE = "reply"
DUMP_FILE = "dump"


class Request(NamedTuple):
    """The paths are absolute. `kernels` and `backends` are those that the called methods use."""

    program: str
    data_files: list[str]
    calls: list[MethodCall]
    kernels: set[str]
    backends: set[str]
    record_dump: bool = False
    keep_outputs: bool = False
    # Whether all methods get one buffer for each mem_id.
    share_arenas: bool = False
    # Whether a call that fails is passed over. The next one then gets the program afresh.
    is_trial: bool = False
    # None leaves the runtime its own choice.
    threads: int | None = None


class Stage(Enum):
    """How far the child has come. The value is what messages call it."""

    IMPORTING = "starting"
    LOADING = "loading the program"
    RUNNING = "running"
    SAVING = "saving the dump"
    DONE = "exiting"


class Watched(NamedTuple):
    """What the child saw of itself. Times are in nanoseconds."""

    pid: int
    tid: int
    # The start and end of each.
    calls: list[tuple[int, int]]
    # By time, the kilobytes in each line of /proc/self/status.
    memory: dict[int, dict[str, int]]


class Reply(NamedTuple):
    """Written again at each stage, so that the last one tells where a crash happened."""

    stage: Stage
    method: str | None = None
    missing_kernels: tuple[str, ...] = ()
    missing_backends: tuple[str, ...] = ()
    # The exception that ended it.
    error: str | None = None
    # For each call.
    outputs: tuple[list[Value], ...] = ()
    # For each call of a trial so far.
    accepted: tuple[bool, ...] = ()
    watched: Watched | None = None
