"""Detection and correction of implausible timestamps, independent of the log format."""
