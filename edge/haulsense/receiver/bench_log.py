"""Builds the bench log, and the outputs that a correct receiver has while it plays."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from haulsense import messages
from haulsense.decisions import AdhesionReport, DrivingReport
from haulsense.files import OutputType, open_decompressed, read_prefix
from haulsense.j1939.frames import Frame, extract_pgn, extract_source_address
from haulsense.logs.writer import format_candump_lines, iter_written_frames
from haulsense.receiver.bench_cases import Transmission, generate_cases
from haulsense.receiver.identifiers import Addressing

STEP_MS = round(1000 * messages.ADHESION_PERIOD_S)
SAMPLE_OFFSET_MS = STEP_MS // 2  # midway between frames, so that no row depends on a receiver's jitter
DRIVING_OFFSET_MS = 1
RELEASE = 0x04030201  # four distinct bytes reveal a wrong byte order
EXPECTED_HEADER = (
    "time_s,status,wheel,cause,slip,friction_in_use,peak_friction,peak_friction_confidence,"
    "cycle,mode,cycle_confidence,release,case\n"
)


class BenchLog(NamedTuple):
    frames: list[Frame]
    expected_csv: bytes


class _Sender[Report: (AdhesionReport, DrivingReport)]:
    def __init__(self, can_id: int, period_s: float, encode: Callable[[Report, int], bytes]) -> None:
        self._can_id, self._period_ms = can_id, round(1000 * period_s)
        self._encode: Callable[[Report, int], bytes] = encode
        self._counter, self._valid_ms = -1, 0
        self._valid_report: Report | None = None

    def send_report(self, time_ms: int, report: Report, transmission: Transmission) -> list[Frame]:
        if transmission is Transmission.NONE:
            return []
        self._counter += {Transmission.STUCK_COUNTER: 0, Transmission.COUNTER_GAP: 3}.get(transmission, 1)
        data = self._encode(report, self._counter)
        if transmission is Transmission.BAD_CRC:
            data = data[:7] + bytes((data[7] ^ 0x01,))
        elif transmission is not Transmission.STUCK_COUNTER:
            self._valid_report, self._valid_ms = report, time_ms
        return [(time_ms / 1000, self._can_id, data)]

    def get_expected_report(self, time_ms: int) -> Report | None:
        has_timed_out = time_ms - self._valid_ms > messages.TIMEOUT_PERIODS * self._period_ms
        return None if has_timed_out else self._valid_report


def build_bench_log(addressing: Addressing) -> BenchLog:
    """Derive the expected outputs from the cases, and not from a decoder that could share a fault."""
    adhesion_id, driving_id, _ = addressing.build_can_ids()
    adhesion = _Sender(adhesion_id, messages.ADHESION_PERIOD_S, messages.encode_adhesion)
    driving = _Sender[DrivingReport](
        driving_id,
        messages.DRIVING_PERIOD_S,
        lambda report, counter: messages.encode_driving(report, RELEASE, counter),
    )
    frames, rows, start_ms = [], [EXPECTED_HEADER], 0
    for case in generate_cases():
        for time_ms in range(start_ms, start_ms + case.duration_ms, STEP_MS):
            frames += adhesion.send_report(time_ms, case.adhesion, case.transmission)
            if (time_ms - start_ms) % round(1000 * messages.DRIVING_PERIOD_S) == 0:
                frames += driving.send_report(time_ms + DRIVING_OFFSET_MS, case.driving, case.transmission)
            sample_ms = time_ms + SAMPLE_OFFSET_MS
            cells = _format_cells(
                adhesion.get_expected_report(sample_ms), driving.get_expected_report(sample_ms)
            )
            rows.append(f"{sample_ms / 1000:.3f},{','.join(cells)},{case.name}\n")
        start_ms += case.duration_ms
    return BenchLog(frames, "".join(rows).encode())


def derive_expected_path(log_path: Path) -> Path:
    return log_path.with_name(f"{Path(log_path.name.removesuffix('.gz')).stem}.expected.csv")


def _format_cells(adhesion: AdhesionReport | None, driving: DrivingReport | None) -> list[str]:
    def format_number(value: float | None) -> str:
        return "" if value is None else f"{value:.3f}"

    release_cell = "" if driving is None else str(RELEASE)
    adhesion, driving = adhesion or AdhesionReport(), driving or DrivingReport()
    numbers = adhesion.slip, adhesion.friction_in_use, adhesion.peak_friction, adhesion.confidence
    return [
        *(adhesion.status.label, adhesion.wheel.label, adhesion.cause.label, *map(format_number, numbers)),
        *(driving.cycle.label, driving.mode.label, format_number(driving.confidence), release_cell),
    ]


def _is_bench_log(path: Path) -> bool:
    frames = iter_written_frames(path)
    adhesion_id, driving_id = (next(frames, (0, 0))[1] for _ in range(2))
    addressing = Addressing(
        extract_pgn(adhesion_id), extract_pgn(driving_id), extract_source_address(adhesion_id)
    )
    expected = format_candump_lines(build_bench_log(addressing).frames)
    with open_decompressed(path) as file:
        return file.read(len(expected) + 1) == expected


BENCH_LOG = OutputType("an unedited bench log from haulsense export", _is_bench_log)
EXPECTED_CSV = OutputType(
    "an unedited file of expected results from haulsense export",
    lambda path: (
        read_prefix(path).startswith(EXPECTED_HEADER.encode())
        and path.read_bytes() == build_bench_log(Addressing()).expected_csv
    ),
)
