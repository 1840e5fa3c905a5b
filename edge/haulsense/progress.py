"""Callback types for progress reporting, independent of the terminal."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

type ProgressCallback = Callable[[float], object]
# Called with a description, the total or None, and the unit. The context manager yields `advance(amount)`.
type ProgressFactory = Callable[[str, float | None, str], AbstractContextManager[ProgressCallback]]


def ignore_progress(
    description: str, total: float | None, unit: str
) -> AbstractContextManager[ProgressCallback]:
    return nullcontext(lambda amount: None)
