"""Coverage-guided fuzzing of the log readers. Requires atheris.

See docs/logs.md for the command.
"""

import sys

import atheris

with atheris.instrument_imports(include=["haulsense.logs"]):
    from haulsense.errors import InputError
    from haulsense.logs.blocks import MAX_EXTENDED_ID, ReadStats
    from haulsense.logs.formats import read_blocks
    from haulsense.logs.mf4 import MAGICS

CHUNK_BYTES = 700


def fuzz_readers(content):
    if content.startswith(MAGICS):  # MF4 is parsed by asammdf
        return
    stats, chunks = (
        ReadStats(),
        (content[offset : offset + CHUNK_BYTES] for offset in range(0, len(content), CHUNK_BYTES)),
    )
    try:
        for block in read_blocks(chunks, stats)[1]:
            assert (block.channel < len(stats.channels)).all()
            assert (block.length <= 8).all()
            assert all(can_id <= MAX_EXTENDED_ID for _, can_id, _ in block.iter_frames())
    except InputError:
        pass


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz_readers)
    atheris.Fuzz()
