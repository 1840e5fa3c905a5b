"""Bundle validation errors, with one exception class per rejection reason."""

from typing import ClassVar


class BundleRejectedError(Exception):
    reason: ClassVar[str]

    def __str__(self) -> str:
        return f"{self.reason}: {self.args[0]}"


class OversizedError(BundleRejectedError):
    reason = "oversized"


class MalformedError(BundleRejectedError):
    reason = "malformed"


class UnsignedError(BundleRejectedError):
    reason = "unsigned"


class UntrustedError(BundleRejectedError):
    reason = "untrusted"


class IntegrityError(BundleRejectedError):
    reason = "altered"


class IncompatibleError(BundleRejectedError):
    reason = "incompatible"


class SelfTestError(BundleRejectedError):
    reason = "self-test failed"


class OutdatedReleaseError(BundleRejectedError):
    reason = "older"


class WithdrawnError(BundleRejectedError):
    reason = "withdrawn"
