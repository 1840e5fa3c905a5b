"""User-facing errors. Each message is one line with the cause and the remedy."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from haulsense_bundle.errors import BundleRejectedError


class InputError(ValueError):
    """A file, setting or argument is invalid. The command line exits with status 2."""


class CheckFailedError(Exception):
    """The command completed, but its check failed. The command line exits with status 1."""


def format_os_error(error: OSError) -> str:
    """Return the path and the cause, without the error number."""
    cause = error.strerror or str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT) and cause == os.strerror(error.errno):
        cause += "; free some disk space"
    return f"{error.filename}: {cause}" if error.filename else cause


@contextmanager
def convert_bundle_errors(bundle_name: object, error_type: type[Exception] = InputError) -> Iterator[None]:
    """Re-raise a bundle validation error as `error_type`, with `bundle_name` in the message."""
    try:
        yield
    except BundleRejectedError as error:
        raise error_type(f"{bundle_name} is rejected, {error}") from error
