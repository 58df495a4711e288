"""See where an on-device PyTorch model's memory and time go, as native Perfetto traces.

import et_perfetto

et_perfetto.convert("model.pte", "run.etdp", output="model.pftrace")
with et_perfetto.load("model.pftrace") as trace:
    print(trace.report("peak_usage"))
"""

from typing import TYPE_CHECKING, Any

from .errors import CheckError, EngineError, Error, InputError, OutputError, QueryError, RewriteError

if TYPE_CHECKING:
    from .api import (
        CheckRow,
        Comparison,
        DiffRow,
        Optimized,
        OptimizeRow,
        RamRow,
        Row,
        Rows,
        Summary,
        Trace,
        Verdict,
        check,
        compare,
        convert,
        diff,
        generate_memory_trace,
        load,
        optimize,
        query_all,
        report,
        report_sql,
        reports,
        run,
        sql_package_path,
        summary,
        summary_spec,
        tight_planner,
        trace_handler,
        ui_extension,
    )

__all__ = [
    "CheckError",
    "CheckRow",
    "Comparison",
    "DiffRow",
    "EngineError",
    "Error",
    "InputError",
    "OptimizeRow",
    "Optimized",
    "OutputError",
    "QueryError",
    "RamRow",
    "RewriteError",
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


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line can handle Ctrl-C and tune these imports first.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
