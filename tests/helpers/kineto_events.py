"""Builds traces of GPU work in the shape that Kineto exports. Times are in microseconds."""

import json

MAIN, BACKWARD = 100, 101


def saved(*events):
    return json.dumps({"schemaVersion": 1, "traceEvents": list(events)}, indent=1).encode()


def span(category, name, ts, dur, tid=MAIN, pid=MAIN, args=None):
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args or {}}


def _links(correlation=None, external=None, sequence=None):
    named = {"correlation": correlation, "External id": external, "Sequence number": sequence}
    return {name: value for name, value in named.items() if value is not None}


def op(name, ts, dur, external=None, sequence=None, tid=MAIN):
    return span("cpu_op", name, ts, dur, tid, args=_links(None, external, sequence))


def call(ts, correlation, name="cudaLaunchKernel", tid=MAIN, category="cuda_runtime", dur=2):
    return span(category, name, ts, dur, tid, args=_links(correlation))


def kernel(ts, dur, correlation, external=None, name="gemm", device=0, stream=7, category="kernel"):
    return span(category, name, ts, dur, stream, device, _links(correlation, external))


def python(name, ts, dur):
    return span("python_function", name, ts, dur)


def memory(ts, size, **args):
    args = {"Bytes": size, "Device Type": 1, "Device Id": 0, **args}
    return {"ph": "i", "name": "[memory]", "pid": MAIN, "tid": MAIN, "ts": ts, "args": args}


def allocation(ts, size, address, total):
    return memory(ts, size, Addr=address, **{"Total Allocated": total, "Total Reserved": 20 * 2**20})


def training_step():
    """Invented figures. As in a real trace, autograd's thread comes first and the kernels last."""
    return saved(
        op("autograd::engine::evaluate_function: AddmmBackward0", 700, 110, 8, 2, BACKWARD),
        op("AddmmBackward0", 705, 100, 9, 2, BACKWARD),
        op("aten::mm", 710, 60, 10, tid=BACKWARD),
        python("train.py(20): step", 0, 9700),
        op("aten::to", 10, 400, 1),
        op("aten::copy_", 20, 380, 2),
        allocation(15, 2**20, 2**30, 5 * 2**20),
        python("nn.Module: Net_0", 420, 200),
        python("net.py(12): forward", 425, 190),
        python("nn.Module: Linear_0", 430, 100),
        op("aten::linear", 440, 80, 3, 1),
        op("aten::t", 442, 5, 4, 1),
        op("aten::addmm", 450, 60, 5, 2),
        allocation(455, 8 * 2**20, 2**31, 13 * 2**20),
        op("aten::relu", 550, 40, 6, 3),
        op("aten::item", 1000, 8600, 11),
        *(call(30, 51, "cudaMemcpyAsync"), call(470, 52), call(560, 53), call(720, 54, tid=BACKWARD)),
        call(900, 55, "cudaGraphLaunch", dur=30),
        call(1010, 56, "cudaStreamSynchronize", dur=8580),
        kernel(90, 300, 51, 2, "Memcpy HtoD (Pageable -> Device)", stream=20, category="gpu_memcpy"),
        kernel(480, 3000, 52, 5, "sgemm_128x64_tn"),
        kernel(3480, 200, 53, 6, "vectorized_elementwise_kernel"),
        kernel(3680, 5000, 54, 10, "sgemm_128x64_nt"),
        kernel(8680, 800, 55, name="multi_tensor_apply_kernel"),
        kernel(9480, 100, 55, name="Memset (Device)", category="gpu_memset"),
        kernel(1012, 8570, 56, 11, "Stream Sync", category="cuda_sync"),
    )
