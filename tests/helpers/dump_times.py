"""Gives a recorded dump times that are the same on every machine.

XNNPACK reports whole microseconds, so on a fast CPU a small layer takes no time, and which is slowest is chance.
"""

import exports
from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc, serialize_to_etdump_flatcc

# What a run or a call takes before its first child, and again after its last.
_MARGIN = 10
_TICK = 1000


def _depth(event):
    if event.name in ("Method::execute", "Program::load_method"):
        return 0
    return 1 if event.name and (event.name.endswith("_CALL") or event.name == "Method::init") else 2


def make_certain(dump, microseconds=None):
    """Keeps every event, in order. The nth event of a kernel or a layer takes n microseconds, so no two are equal.

    `microseconds` can give those times instead, from the name of a layer's event.
    """
    recorded = deserialize_from_etdump_flatcc(dump.read_bytes())
    events = [each.profile_event for block in recorded.run_data for each in block.events if each.profile_event]
    now, count = 10**6, 0
    # When the next event of each depth can begin. An event is stored as it ends, so it follows its children.
    free_from = [now] * 3
    for event in events:
        depth = _depth(event)
        event.start_time = free_from[depth] + (depth + 1) * _MARGIN
        now = max(now, event.start_time)
        count += depth == 2
        ticks = microseconds(event.delegate_debug_id_str or "") if microseconds else count
        event.end_time = now = now + (ticks * _TICK if depth == 2 else _MARGIN)
        free_from[depth:] = [now] * (3 - depth)
    # The runtime writes the size first, and ExecuTorch's readers expect that.
    data = serialize_to_etdump_flatcc(recorded)
    dump.write_bytes(len(data).to_bytes(4, "little") + data)


def record_run(manager, calls, folder):
    """As `exports.record_run`, with certain times."""
    pte, dump, record = exports.record_run(manager, calls, folder)
    make_certain(dump)
    return pte, dump, record
