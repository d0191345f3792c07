"""What comes back from a sandbox."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

Code = Literal[
    "INVALID_INPUT", "POLICY_DENIED", "TOOL_FAILED", "TOOL_TIMEOUT", "LIMIT_EXCEEDED", "DEPTH_EXCEEDED", "FUSE_BLOWN"
]


class SandboxError(Exception):
    """The sandbox could not start, has ended, or refused a request."""


class CommandError(SandboxError):
    """From Result.check."""

    def __init__(self, result: Result, failure: Failure) -> None:
        super().__init__(f"{failure.code}: {failure.message}\n{result.stderr}".strip())
        self.result = result


@dataclass(frozen=True)
class Failure:
    code: Code
    message: str
    retryable: bool
    limit: str | None = None


@dataclass(frozen=True)
class Result:
    """The JSON answer. Its text is cut off at the output limit, and `redacted` says whether secrets were replaced."""

    ok: bool
    exit: int
    stdout: str
    stderr: str
    truncated: bool
    duration_ms: int
    error: Failure | None = None
    output: Any = None
    redacted: bool = False

    @classmethod
    def from_answer(cls, answer: dict[str, Any]) -> Result:
        error = answer.get("error")
        return cls(
            ok=answer["ok"],
            exit=answer["exit"],
            stdout=answer["stdout"],
            stderr=answer["stderr"],
            truncated=answer["truncated"],
            duration_ms=answer["duration_ms"],
            error=Failure(error["code"], error["message"], error["retryable"], error.get("limit")) if error else None,
            output=answer.get("output"),
            redacted=answer.get("redacted", False),
        )

    def check(self) -> Result:
        """Raises CommandError unless it is ok."""
        if self.error:
            raise CommandError(self, self.error)
        return self


@dataclass(frozen=True)
class Chunk:
    """Output just as it was written: neither redacted nor cut off."""

    stream: Literal["stdout", "stderr"]
    data: bytes
