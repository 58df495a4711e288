"""Builds CUDA memory snapshots in the shape that PyTorch saves."""

import pickle

MIB = 2**20
USER = ("/home/u/net.py", 12, "main")
TORCH = ("/v/site-packages/torch/functional.py", 1, "einsum")
HELPER = ("/v/site-packages/einops/_backends.py", 2, "reshape")
PACKAGED_MODEL = ("/v/dist-packages/transformers/llama.py", 80, "forward")
BACKWARD = ("??", 0, "torch::autograd::generated::MmBackward0::apply(std::vector<at::Tensor>&&)")
NATIVE = [
    ("thread48.o", 0, "execute_native_thread_routine"),
    ("", 0, "clone"),
    ("/usr/bin/python3.10", 0, "_start"),
    ("../sysdeps/unix/sysv/linux/x86_64/clone3.S", 81, "clone3"),
    ("/usr/include/c++/9/functional", 400, "std::_Bind<void>::operator()"),
    ("/lib/libc.so.6", 3, "start_thread"),
    ("C:\\torch\\c10_cuda.dll", 7, "malloc"),
    ("Loops.cuh", 9, "gpu_kernel"),
]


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

RARE_FORMS = {
    "segments": [
        segment(
            4 * MIB,
            block(MIB, "active_pending_free"),
            block(MIB, history=[{"real_size": 1000, "frames": frames(HELPER, USER)}]),
        )
    ],
    "device_traces": [
        [
            entry("alloc", 3 * MIB, frames=frames(BACKWARD, NATIVE[0])),
            entry("free_requested", 3 * MIB),
            entry("alloc"),
            entry("free_requested"),
        ]
    ],
}
