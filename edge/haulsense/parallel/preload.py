"""Imported first by the fork server, so that the job's module finds python-can already imported."""

from haulsense.imports import import_without_asammdf

import_without_asammdf("can")
