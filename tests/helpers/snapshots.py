"""Builds CUDA memory snapshots in the shape that PyTorch saves."""

import pickle

MIB = 2**20


def frames(*stack):
    return [dict(zip(("filename", "line", "name"), frame, strict=True)) for frame in stack]


def segment(size, *blocks):
    return {"device": 0, "address": 4096, "total_size": size, "blocks": list(blocks)}


def block(size, state="active_allocated", **fields):
    return {"size": size, "state": state, **fields}


def snapshot(*history, segments=()):
    return pickle.dumps({"segments": list(segments), "device_traces": [list(history)]})


def entry(action, address=4096, size=MIB, **fields):
    return {"action": action, "addr": address, "size": size, **fields}


FRAMES = [
    {"filename": "/env/site-packages/torch/nn/linear.py", "line": 9, "name": "forward"},
    {"filename": "train.py", "line": 12, "name": "main"},
]


def _timed(action, time, size, **fields):
    return {"action": action, "time_us": time, "size": size, "stream": 0, "frames": FRAMES, **fields}


SNAPSHOT = {
    "segments": [
        {
            "device": 1,
            "address": 4096,
            "total_size": 8192,
            "blocks": [
                {"size": 1024, "requested_size": 1000, "state": "active_allocated", "frames": FRAMES},
                {"size": 512, "requested_size": 500, "state": "active_pending_free", "frames": []},
                {"size": 6656, "requested_size": 0, "state": "inactive", "frames": []},
            ],
        }
    ],
    "device_traces": [
        [],
        [
            _timed("segment_alloc", 10, 4096, addr=65536),
            _timed("alloc", 11, 3000, addr=65536),
            _timed("free_requested", 12, 200, addr=6000),
            _timed("free_completed", 12, 200, addr=6000),
            _timed("oom", 13, 10**9, device_free=77),
            _timed("free_completed", 14, 3000, addr=65536),
            _timed("segment_free", 15, 4096, addr=65536),
            _timed("alloc", 16, 500, addr=5120),
        ],
    ],
}
