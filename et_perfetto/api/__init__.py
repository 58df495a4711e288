"""The public API, which `et_perfetto` exports and the command line calls."""

from ..present.rows import Row, Rows, Verdict
from ..query.status import CheckRow, DiffRow
from ..query.summary import Summary
from ..rewrite.savings import OptimizeRow, RamRow
from ..rewrite.tight_planner import tight_planner
from .conventions import summary_spec, ui_extension
from .functions import (
    check,
    convert,
    diff,
    generate_memory_trace,
    load,
    report,
    report_sql,
    reports,
    sql_package_path,
    summary,
    trace_handler,
)
from .programs import Optimized, optimize, run
from .several import Comparison, compare, query_all
from .trace import Trace

__all__ = [
    "CheckRow",
    "Comparison",
    "DiffRow",
    "OptimizeRow",
    "Optimized",
    "RamRow",
    "Row",
    "Rows",
    "Summary",
    "Trace",
    "Verdict",
    "check",
    "compare",
    "convert",
    "diff",
    "generate_memory_trace",
    "load",
    "optimize",
    "query_all",
    "report",
    "report_sql",
    "reports",
    "run",
    "sql_package_path",
    "summary",
    "summary_spec",
    "tight_planner",
    "trace_handler",
    "ui_extension",
]
