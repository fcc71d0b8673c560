"""What opmap raises."""

from typing import Any

Report = dict[str, Any]


class Error(Exception):
    """The base of all of opmap's errors."""


class InvalidError(Error, ValueError):
    """A model, a file or an option is unreadable, or breaks a rule of its format."""


class UnsupportedError(Error):
    """The input is sound, but cannot be converted or run."""


class ReportedError(Error):
    """An error that comes with the report's JSON."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)  # both, so that it can be pickled
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


class RefusalError(ReportedError, UnsupportedError):
    """The target does not take some nodes."""

    @property
    def nodes(self) -> dict[str, str]:
        """The reason for each refused node."""
        return {node: each["reason"] for each in self.report["refusals"] for node in each["nodes"]}


class VerificationError(ReportedError):
    """The result does not compute what the model does."""

    @property
    def node(self) -> str:
        """The first node of the model that diverges. Empty if the result does not run."""
        return str(self.report["verification"]["fault"]["node"])

    @property
    def rule(self) -> str:
        """The rule to blame. Empty if no single rewrite is wrong."""
        return str(self.report["verification"]["fault"]["rule"])
