"""Where the UI is hosted, and where our SQL and descriptor are: inside a wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

SQL_PACKAGE = _ROOT / "sql" / "executorch"
SQL_REPORTS = _ROOT / "sql" / "reports"
SQL_QUERIES = _ROOT / "sql" / "queries"
SUMMARY_SPEC = _ROOT / "sql" / "summary.textproto"
DESCRIPTOR = _ROOT / "protos" / "et_perfetto.descriptor"
STUB_DESCRIPTOR = _ROOT / "protos" / "track_event_stub.descriptor"
FTRACE_DESCRIPTOR = _ROOT / "protos" / "ftrace_columns.descriptor"
HOSTED_UI = "https://ui.perfetto.dev"
