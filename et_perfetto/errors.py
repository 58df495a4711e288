"""The exceptions. Each message names the subject, the cause and the remedy."""

# Remedies that several modules offer.
UPGRADE = "Upgrade et_perfetto, or export the file again if it is damaged"
SWITCH_ENGINE = "use a native engine with --trace-processor PATH or --trace-processor download"


class Error(Exception):
    """The base of every exception that et_perfetto raises on purpose."""


class InputError(Error, ValueError):
    """An input or an argument cannot be used."""


class OutputError(Error):
    """An output could not be written. A file already at its path is unchanged."""


class QueryError(Error):
    """The trace processor rejected a query."""


class EngineError(Error):
    """The trace processor could not start, or stopped."""


class RewriteError(Error):
    """A rewritten program could not be shown to compute what the original does. Nothing was written."""


class CheckError(Error, AssertionError):
    """A check or a diff failed, or could not tell. A test runner reports it as a failed assertion."""


class FormatError(Exception):
    """Raised by code that does not know its file's name; sources turn it into an InputError."""

    def __init__(self, cause: str, remedy: str = "Copy or export the file again") -> None:
        super().__init__(f"{cause}. {remedy}.")
        self.cause = cause
        self.remedy = remedy


def damaged(detail: str) -> FormatError:
    """The error for a file that breaks its own format."""
    return FormatError(f"the file is truncated or damaged ({detail})")


class SkipNote(str):
    """A note about something in a file that this version skipped. It is also a warning, in Python and in `check`."""


def skip_note(what: str) -> SkipNote:
    """Adds the effect and the remedy."""
    return SkipNote(f"{what}, so figures may be off. Upgrade et_perfetto.")
