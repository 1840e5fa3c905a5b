"""Installs a bundle on a tmpfs with increasing free space. Runs in a private mount namespace."""

import errno
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from haulsense.engine.model_loading import load_models
from haulsense_bundle.store import BundleStore
from tests.bundle.builders import PUBLIC_KEY, build_signed_bundle, get_startup_status

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def fill_disk(path, free_bytes):
    with path.open("ab", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(64 * PAGE_BYTES))
        file.truncate(file.tell() - free_bytes)


def main(mount_point):
    store, new_bundle, results = BundleStore(mount_point / "state"), build_signed_bundle(2), []
    store.install_bundle(build_signed_bundle(1), load_models, [PUBLIC_KEY])
    page_count = len(new_bundle) // PAGE_BYTES
    for free_page_count in sorted({0, 1, page_count // 2, *range(page_count, page_count + 4)}):
        fill_disk(mount_point / "filler", free_page_count * PAGE_BYTES)
        try:
            store.install_bundle(new_bundle, load_models, [PUBLIC_KEY])
            error_code = None
        except OSError as error:
            error_code = errno.errorcode[error.errno]
        fill_disk(mount_point / "filler", 0)
        status = get_startup_status(mount_point / "state")
        results.append((error_code, status.source, status.release, status.fault))
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
