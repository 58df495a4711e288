"""What people mail holds no home folder, and source text only if they ask for it."""

import base64
import contextlib
import gzip
import importlib.util
import io
import json
import re
import zlib

import builders
import exports
import pytest
import torch
from kineto_events import call, kernel, op, python, saved, span
from snapshots import MIB, entry, frames, snapshot
from support import CORPUS, PTE, RECORD, ROOT, assert_refused, cli, needs_corpus, pick, report, trace_bytes

import et_perfetto
from et_perfetto import paths
from et_perfetto.analysis.eager.memory import analyse
from et_perfetto.sources.profiles import cuda_snapshot
from et_perfetto.trace import writer

USER = "jsmith"
NET = """\
import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)

    def forward(self, x):
        trade_secret = self.conv(x)
        return torch.sin(trade_secret)
"""
IMAGE = (torch.ones(1, 3, 8, 8),)
FULL_PATH = re.compile(rb"/home/|/Users/|\\Users\\|/root/|-packages|/venv/|/sandcastle/|/src/")
CODE = re.compile(rb", in \w+(?:\n|\\n) {4}\w")


def everything_in(output):
    """Its bytes, with those of each run of base64, inflated where it is deflated, and of each run of hex."""
    found = [output := output.encode() if isinstance(output, str) else output]
    for run in re.findall(rb"[A-Za-z0-9+/]{16,}", output):
        # The byte that gives a field's length may look like a digit of it.
        for digits in (run, run[1:], run[2:]):
            with contextlib.suppress(ValueError, zlib.error):
                found.append(packed := base64.b64decode(digits + b"=="))
                found.append(zlib.decompress(packed))
    for run in re.findall(rb"[0-9a-f]{16,}", output):
        found += (bytes.fromhex(digits[: len(digits) // 2 * 2].decode()) for digits in (run, run[1:]))
    return b"\0".join(found)


def mailed(tmp_path, *inputs, **options):
    """The trace, the page and the picture."""
    outputs = [trace_bytes(tmp_path, *inputs, **options)]
    with et_perfetto.load(*inputs, **options) as trace:
        outputs.append(trace.html())
        if trace.report("tensors"):
            outputs.append(trace.svg())
    return b"\0".join(map(everything_in, outputs))


def net_in(folder):
    folder.mkdir(parents=True)
    (folder / "net.py").write_text(NET)
    spec = importlib.util.spec_from_file_location("net", folder / "net.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Net().eval()


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """The inputs of each way in, made by a model that lies in a home folder."""
    from executorch.devtools import Inspector
    from executorch.util.activation_memory_profiler import generate_memory_trace

    folder = tmp_path_factory.mktemp("machine") / "home" / USER / "project"
    net = net_in(folder)
    manager = exports.lower(torch.export.export(net, IMAGE), record=True, emit_stacktrace=True)
    delegated = exports.lower(torch.export.export(net, IMAGE), xnnpack=True, record=True)
    pte, dump, record = exports.record_run(manager, [("forward", IMAGE)], folder)
    generate_memory_trace(manager, str(folder / "memory.json"))
    with torch.profiler.profile(profile_memory=True, record_shapes=True, with_stack=True) as profile:
        net(*IMAGE).sum().backward()
    profile.export_chrome_trace(str(folder / "kineto.json"))
    return {
        "stack traces": [pte],
        "record": [pte, dump, record],
        "live program": [manager],
        "live record": [delegated.buffer, delegated.get_etrecord()],
        "inspector": [Inspector(etdump_path=str(dump), etrecord=str(record))],
        "memory trace": [folder / "memory.json"],
        "live profile": [profile],
        "saved profile": [folder / "kineto.json"],
    }


WITH_CODE = ["stack traces", "record", "live program", "live record", "inspector", "memory trace"]


@pytest.mark.parametrize("route", [*WITH_CODE, "live profile", "saved profile"])
def test_no_route_carries_a_home_folder_or_a_line_of_code(route, routes, tmp_path):
    sent = mailed(tmp_path, *routes[route])
    assert re.search(rb"net\.py:\d+", sent) and USER.encode() not in sent and b"trade_secret" not in sent
    assert not FULL_PATH.search(sent) and not CODE.search(sent)


@pytest.mark.parametrize("route", WITH_CODE)
def test_source_text_is_kept_when_asked_for_and_the_paths_stay_short(route, routes, tmp_path):
    data = trace_bytes(tmp_path, *routes[route], source_text=True)
    assert CODE.search(data) and b"trade_secret" in data and USER.encode() not in data
    with et_perfetto.load(data, source_text=True) as trace:
        stacks = "\n".join(pick(trace.query("SELECT stack FROM et_stacks"), "stack"))
    assert 'File "net.py", line 10, in forward\n    trade_secret = self.conv(x)' in stacks
    assert 'File "torch/nn/modules/conv.py"' in stacks


def test_the_chrome_layout_holds_neither(routes, tmp_path):
    et_perfetto.generate_memory_trace(*routes["live program"], tmp_path / "memory.json")
    data = (tmp_path / "memory.json").read_bytes()
    assert b"net.py" in data and not FULL_PATH.search(data) and b"trade_secret" not in data
    assert "net.py:11" in pick(report("tensors", data), "source")
    et_perfetto.generate_memory_trace(*routes["live program"], tmp_path / "text.json", source_text=True)
    data = (tmp_path / "text.json").read_bytes()
    assert b"trade_secret" in data and not FULL_PATH.search(data)


def test_two_checkouts_give_the_same_trace(tmp_path):
    nets = [net_in(tmp_path / folder) for folder in ("home/ann/work/main", "ci/builds/17/branch")]
    old, new = (exports.lower(torch.export.export(net, IMAGE)) for net in nets)
    assert trace_bytes(tmp_path, old) == trace_bytes(tmp_path, new)
    assert et_perfetto.diff(old, new, threshold=0).passed


def test_a_title_never_names_a_home_folder(tmp_path):
    for folder, title in ((f"home/{USER}", "model"), ("exports", "exports/model")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "model.pte").write_bytes(PTE.read_bytes())
        with et_perfetto.load(tmp_path / folder / "model.pte") as trace:
            assert re.search(r"<title>([\w/]+)", trace.html())[1] == title


@pytest.mark.parametrize("home", [f"/home/{USER}/", f"/Users/{USER}/My Drive/", f"C:\\Users\\{USER} Jr\\"])
def test_paths_in_any_other_text_of_an_input(home, tmp_path):
    file = f"{home}data.bin"
    profile = saved(
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": f"python {home}train.py"}},
        python(f"{home}train.py(3): step", 0, 100),
        span("user_annotation", f"load {file}", 1, 2, tid=f"reader of {file}"),
        span("cpu_op", f"custom::read[{file}]", 4, 1, args={"Call stack": f"{home}old.py(7): forward"}),
        *(op("aten::mm", 10, 5, 1), call(11, 2), kernel(20, 5, 2, 1, name=f"kernel of {file}", stream=file)),
    )
    stack = frames((f"{home}ext/kernel.cu", 9, f"(lambda at {home}ext/kernel.cu:9)"), (f"{home}net.py", 2, "forward"))
    memory = snapshot(entry("alloc", frames=stack), entry("oom", size=MIB, frames=stack))
    events = [
        builders.backend_event(f"compiled from {file}", 12, 14, metadata=json.dumps({"cache": file}).encode()),
        builders.event("DELEGATE_CALL", 11, 18, 0),
        builders.event("Method::execute", 10, 20),
    ]
    dump = builders.dump([*events, builders.event(f"open {file}", 30, 40)])
    constants = {"get_tokenizer": file}
    program = exports.lower(torch.export.export(torch.nn.ReLU(), IMAGE), constant_methods=constants).buffer
    for content in (profile, memory, dump, program):
        assert USER.encode() in content and USER.encode() not in mailed(tmp_path, content)
    assert pick(report("constant_methods", program), "value") == ['"data.bin"']


@pytest.mark.parametrize(
    "names",
    [
        {"/home/u/p/train.py": "train.py", "/home/u/p/models/net.py": "models/net.py"},
        {"/Users/u/p/models/net.py": "models/net.py", "/Users/u/p/layers/a/conv.py": "layers/a/conv.py"},
        {"C:\\Users\\Ann Lee\\p\\train.py": "train.py", "C:\\Users\\Ann Lee\\p/models/net.py": "models/net.py"},
        {"/home/u/model.py": "model.py", "/root/run.py": "run.py", "/mnt/c/Users/u/a.py": "a.py"},
        {"/home/ann/p/a.py": "a.py", "/home/ann/.venv/bin/torchrun": "torchrun", "/home/bob/b.py": "b.py"},
        {"/gpfs/lab/ann/p/a.py": "a.py", "/gpfs/lab/bob/q/b.py": "b.py", "/data/ann/c.py": "c.py"},
        {"/tmp/ipykernel_41/1234.py": "1234.py", "<ipython-input-3-ab>": "<ipython-input-3-ab>"},
        {"/tmp/run.py": "run.py", "/tmp/torchinductor_u/ab/cab.py": "cab.py", "torchinductor_u/c/d.py": "d.py"},
        {"/home/u/encoder/model.py": "encoder/model.py", "/home/u/decoder/model.py": "decoder/model.py"},
        {"/data/ann/net.py": "net.py", "/data/bob/net.py": "(2)/net.py"},
        {"/usr/lib/python3.12/types.py": "types.py", "/home/u/p/types.py": "p/types.py"},
        {"/home/u/conda/envs/e/lib/python3.11/site-packages/transformers/models/x.py": "transformers/models/x.py"},
        {"/usr/lib/python3/dist-packages/torch/x.py": "torch/x.py", ".venv/Lib/site-packages/a/b.py": "a/b.py"},
        {"C:\\Users\\u\\miniconda3\\envs\\e\\lib\\json\\decoder.py": "json/decoder.py"},
        {"/home/u/pytorch/torch/nn/modules/conv.py": "torch/nn/modules/conv.py"},
        {"\\\\server\\u\\p\\a.py": "a.py", "../../u/b.py": "b.py", "home/u/c.py": "c.py", "~u/d.py": "d.py"},
        {"models/net.py": "models/net.py", "users/views/net.py": "users/views/net.py", "??": "??", "": ""},
        {"<eval_with_key>.3 from /home/u/p/net.py:9 in f": "<eval_with_key>.3 from net.py:9 in f"},
    ],
)
def test_each_file_is_named_from_its_project_or_package(names):
    assert paths.short_names(names) == paths.short_names(reversed(names)) == names


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("copy /home/u/a to /home/u/b.txt.", "copy a to b.txt."),
        ("cwd=/home/u", "cwd=~"),
        ("file:///Users/u/m.pte, ~/p/x", "m.pte, x"),
        ("'/cluster/u/vela.ini'", "'vela.ini'"),
        *(
            (same, same)
            for same in ("/encoder/layer.0/Conv", "Copy (NC, X32)/2", "https://a.org/home/b/c.py", "a/b.py")
        ),
    ],
)
def test_only_paths_are_cut_from_other_text(text, short):
    assert paths.without_folders(text) == short


def test_a_copy_of_a_finished_trace_says_what_it_still_holds(tmp_path):
    old = ROOT / "tests" / "samples" / "v2-timed.pftrace.gz"
    result = cli("convert", old, "-o", tmp_path / "copy.pftrace")
    assert result.returncode == 0 and "any full paths that its inputs had and lines of source code" in result.stderr
    assert (tmp_path / "copy.pftrace").read_bytes() == gzip.decompress(old.read_bytes())
    with_text = trace_bytes(tmp_path, PTE, RECORD, source_text=True)
    with pytest.warns(UserWarning, match="as it is, with lines of source code"):
        assert trace_bytes(tmp_path, with_text) == with_text


@pytest.mark.parametrize("home", [f"/home/{USER}/", f"C:\\Users\\{USER}\\"])
def test_a_page_of_a_trace_with_full_paths_has_none(home):
    stack = frames((f"{home}net.py", 2, "forward"))
    content = snapshot(entry("alloc", frames=stack), entry("oom", size=MIB, frames=stack))
    # As earlier releases wrote it, with the origins that the reader gives.
    old = io.BytesIO()
    writer.write(analyse(cuda_snapshot.read(content, debug_info=True)), old)
    assert f"{home}net.py:2".encode() in old.getvalue()
    with et_perfetto.load(old.getvalue()) as trace:
        for output in (trace.html(), trace.svg()):
            assert "net.py:2" in output and USER.encode() not in everything_in(output)


def test_source_text_cannot_be_added_to_a_finished_trace(tmp_path):
    plain = et_perfetto.convert(PTE, RECORD, output=tmp_path / "plain.pftrace")
    assert "Note" not in cli("convert", plain, "-o", tmp_path / "copy.pftrace").stderr
    assert_refused(cli("query", "SELECT 1", plain, "--source-text"), "plain.pftrace", "source text cannot be added")


def sets_of_inputs(root):
    """Each file, with the program of its name if it is a record."""
    for path in sorted(each for each in root.rglob("*") if each.is_file()):
        program = next(path.parent.glob(f"{path.stem}.pte"), None)
        yield [program, path] if path.suffix == ".etrecord" and program else [path]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "root", [ROOT / "examples", pytest.param(CORPUS, marks=needs_corpus)], ids=["examples", "corpus"]
)
def test_no_trace_of_a_real_file_holds_either(root, tmp_path):
    with_sources = 0
    for inputs in sets_of_inputs(root):
        try:
            data = everything_in(trace_bytes(tmp_path, *inputs))
        except et_perfetto.InputError:
            continue
        assert not FULL_PATH.search(data) and not CODE.search(data), inputs
        with_sources += b".py:" in data
    assert with_sources >= 3
