"""The errors that a user sees. Each says what is wrong, where, and what to do next."""

from __future__ import annotations

__all__ = [
    "NEEDS_WSL",
    "STOPS_THE_BATCH",
    "BenchError",
    "BuildError",
    "ConfigError",
    "CredentialError",
    "EngineError",
    "ModelError",
    "RepositoryError",
    "ScoringError",
    "StorageError",
    "WorkflowError",
    "describe",
]


class BenchError(Exception):
    """The base of every error that bench raises on purpose."""


class ConfigError(BenchError):
    """A file or an option is wrong."""


class CredentialError(BenchError):
    """There is no credential, or the model service refused it."""


class EngineError(BenchError):
    """The container engine is out of reach, or failed."""


class BuildError(EngineError):
    """A step of an image's build failed."""


class ModelError(BenchError):
    """The judge's or the Developer's model gave no answer."""


class RepositoryError(BenchError):
    """A task's repository could not be fetched."""


class ScoringError(BenchError):
    """Work could not be scored."""


class StorageError(BenchError):
    """Results could not be read or written."""


class WorkflowError(BenchError):
    """A workflow cannot run as it is written."""


def describe(error: BaseException) -> str:
    """Return the text that a run's record keeps of an error."""
    if not isinstance(error, Exception):
        return "The batch was stopped."
    return str(error) if isinstance(error, BenchError | OSError) else repr(error)


NEEDS_WSL = "bench needs Linux or macOS. On Windows, install and run it in WSL 2."

STOPS_THE_BATCH = (ConfigError, CredentialError, StorageError)
"""Every further run would meet these errors too, so going on would only waste money."""
