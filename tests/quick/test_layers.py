"""Which part of the package may import which. See docs/architecture.md."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from support import ROOT

import et_perfetto

PACKAGE = ROOT / "et_perfetto"
LAYERS = [
    *("cli", "api", "present", "query", "rewrite", "host", "pipeline", "restructure", "trace"),
    *("sources", "backends", "analysis", "verify", "decoding", "model"),
]
BASE = {path.stem for path in PACKAGE.glob("*.py") if not path.stem.startswith("__")}
# Narrower than the order of the layers allows.
MAY_IMPORT_ONLY = {
    "cli": {"cli", "api", *BASE},
    "sources": {"sources", "decoding", "model", *BASE},
    "backends": {"backends", "decoding", "model", *BASE},
    "analysis": {"analysis", "model", *BASE},
    "verify": {"verify", "model"},
}
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path.parent != PACKAGE or path.stem in BASE]


def imports(source, package):
    """Every name that the source imports, in full, however and wherever it is written."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def forbidden(source, package, layer):
    below = set(LAYERS[LAYERS.index(layer) :]) if layer in LAYERS else set()
    allowed = MAY_IMPORT_ONLY.get(layer, below | BASE)
    ours = [name for name in imports(source, package) if name.partition(".")[0] == "et_perfetto"]
    return [name for name in ours if [*name.split("."), "api"][1] not in allowed]


def test_imports_run_down_the_layers():
    for path in MODULES:
        parts = path.relative_to(ROOT).with_suffix("").parts
        assert parts[1] in (*LAYERS, *BASE), path
        assert not forbidden(path.read_text("utf-8"), ".".join(parts[:-1]), parts[1]), path


@pytest.mark.parametrize(
    "source",
    [
        "from ..analysis.plan import liveness",
        "from et_perfetto.analysis import naming",
        "from et_perfetto import load",
        "import et_perfetto",
        "def late():\n    import et_perfetto.analysis.plan.packing as packing",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert forbidden(source, "et_perfetto.verify", "verify")


def test_the_command_line_takes_only_public_names():
    for path in PACKAGE.glob("cli/*.py"):
        source = path.read_text("utf-8")
        taken = [
            name.split(".")[2:] for name in imports(source, "et_perfetto.cli") if name.startswith("et_perfetto.api")
        ]
        attributes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
        taken += [[node.attr] for node in attributes if ast.unparse(node.value) == "api"]
        assert all(len(names) <= 1 and set(names) <= set(et_perfetto.__all__) for names in taken), path
        assert not [node.attr for node in attributes if node.attr.startswith("_") and not node.attr.endswith("__")], (
            path
        )


def test_the_modules_of_query_and_present_import_in_one_direction():
    paths = [path for path in MODULES if path.parent.name in ("query", "present") and path.stem != "__init__"]
    names = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    needs = {}
    for name, path in names.items():
        imported = list(imports(path.read_text("utf-8"), name.rpartition(".")[0]))
        needs[name] = {other for other in names if any(f"{each}.".startswith(f"{other}.") for each in imported)}
    assert needs["et_perfetto.query.searches"] == {"et_perfetto.query.session"}
    assert len(list(TopologicalSorter(needs).static_order())) == len(names)


def test_torch_is_imported_only_inside_functions():
    for path in MODULES:
        top_level = [
            node for node in ast.parse(path.read_text("utf-8")).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        roots = {ast.unparse(node).split()[1].partition(".")[0] for node in top_level}
        assert not roots & {"torch", "executorch"}, path


def test_a_class_name_means_one_thing():
    """The `slots` modules are apart: they carry the names of upstream's schemas."""
    paths = [path for path in (ROOT / "et_perfetto").rglob("*.py") if not path.stem.endswith("slots")]
    bodies = [node for path in paths for node in ast.parse(path.read_text()).body]
    names = Counter(node.name.lstrip("_") for node in bodies if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
