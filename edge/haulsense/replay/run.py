"""Replays logs or frame iterables, with memory use independent of the drive's length."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from haulsense.engine.event_context import WRONG_LOG, EventContext, build_final_frames, resume_from_event
from haulsense.engine.factory import open_engine
from haulsense.engine.state_machine import Engine
from haulsense.errors import InputError
from haulsense.files import AnyPath, reject_path_conflicts, validate_output
from haulsense.j1939.frames import Frame
from haulsense.logs.blocks import MICROSECONDS_PER_SECOND, FrameBlock, TimestampStats
from haulsense.logs.drive import open_drive, to_paths
from haulsense.logs.signal_health import SignalHealth
from haulsense.logs.statistics import (
    DriveStatistics,
    collect_statistics,
    format_timestamp_notes,
    format_title,
)
from haulsense.logs.survey import BusSurvey, ChannelSurveys
from haulsense.logs.timestamps.correction import correct_frame_times
from haulsense.logs.writer import format_candump_lines, open_output
from haulsense.progress import ProgressFactory, ignore_progress
from haulsense.records.drive_monitor import DriveMonitor
from haulsense.records.position import POSITION_PGN
from haulsense.replay import table
from haulsense.replay.output_types import DECISION_CSV, DRIVE_REPORT, REPLAY_RECORDS, SENT_LOG
from haulsense.replay.page_content import build_page_content
from haulsense.replay.record_output import RecordOptions, RecordOutput
from haulsense.replay.summary import Summary, build_summary
from haulsense.replay.trace import Trace
from haulsense.report.page import write_page

BATCH_FRAMES = 16_384


@dataclass(frozen=True)
class Replay:
    summary: Summary
    trace: Trace | None
    health: list[SignalHealth]

    def write_report(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the HTML report to `path`. Raises ModuleNotFoundError without the report extra."""
        if self.trace is None:
            raise InputError("this replay has no chart data; replay with charts=True")
        validate_output(path, DRIVE_REPORT, force)
        write_page(Path(path), self.summary.title, build_page_content(self.summary, self.trace, self.health))


def replay_log(
    logs: AnyPath | Sequence[AnyPath],
    engine: Engine | None = None,
    *,
    channel: str | None = None,
    out: AnyPath | None = None,
    csv: AnyPath | None = None,
    charts: bool = True,
    event: EventContext | None = None,
    progress: ProgressFactory = ignore_progress,
    force: bool = False,
    records: RecordOptions | None = None,
) -> Replay:
    """Replay the drive in `logs` through `engine`.

    `out` and `csv` are output paths for the sent frames and the decisions. `charts=False` is faster, but
    disables the report. `event` is the context of a log that the daemon recorded. Without `force`, an
    output replaces only an empty file or an earlier output of the same type.
    """
    paths = to_paths(logs)
    _validate_outputs(paths, out, csv, force, records.path if records else None)
    with _ReplaySession(engine or open_engine(), out, csv, charts, records) as session:
        pgns = session.engine.decoder.wanted_pgns | ({POSITION_PGN} if records else set())
        drive = open_drive(paths, pgns, channel, session.layouts)
        surveys = ChannelSurveys(session.layouts)
        with progress("Replaying", drive.stored_bytes, "B") as drive.advance:
            for block in drive.iter_blocks():
                # Times relative to the first frame round identically in every format's time base.
                origin_us = event.origin_us if event else drive.start_us
                frames = drive.select_frames(block).iter_frames(origin_us)
                frames = resume_from_event(session.engine, event, frames) if event else frames
                session.feed_frames(
                    frames,
                    (drive.start_us - origin_us) / MICROSECONDS_PER_SECOND,
                    origin_us / MICROSECONDS_PER_SECOND,
                )
                if charts:
                    surveys.add_block(block)
        if event and not session.engine.decoder.sources:
            raise InputError(WRONG_LOG)
        if event and (final_frames := build_final_frames(session.engine, event)):
            start_s = (drive.start_us - event.origin_us) / MICROSECONDS_PER_SECOND
            session.feed_frames(final_frames, start_s, event.origin_us / MICROSECONDS_PER_SECOND)
        duration_s = (drive.end_us - drive.start_us) / MICROSECONDS_PER_SECOND
        return session.build_result(
            format_title(drive),
            collect_statistics(drive),
            surveys.get_survey(drive.channel_number),
            duration_s,
        )


def replay_frames(
    frames: Iterable[Frame],
    title: str = "Drive",
    engine: Engine | None = None,
    *,
    out: AnyPath | None = None,
    csv: AnyPath | None = None,
    force: bool = False,
) -> Replay:
    """Replay 29-bit data `frames`, given as (time_s, identifier, data). See `replay_log` for the options."""
    _validate_outputs([], out, csv, force)
    with _ReplaySession(engine or open_engine(), out, csv, charts=True) as session:
        survey, first_frame_s, duration_s = BusSurvey(session.layouts), None, 0.0
        timestamp_stats = TimestampStats()
        frames = correct_frame_times(frames, session.layouts, timestamp_stats)
        for batch in batched(frames, BATCH_FRAMES, strict=False):
            first_frame_s = batch[0][0] if first_frame_s is None else first_frame_s
            session.feed_frames(batch, first_frame_s, 0.0)
            survey.add_block(block := FrameBlock.from_frames(batch))
            duration_s = int(block.time_us[-1]) / MICROSECONDS_PER_SECOND - float(first_frame_s)
        replay = session.build_result(title, None, survey, duration_s)
        replay.summary.notes.extend(format_timestamp_notes(timestamp_stats))
        return replay


def _validate_outputs(
    inputs: list[Path],
    out: AnyPath | None,
    csv: AnyPath | None,
    force: bool,
    records_path: Path | None = None,
) -> None:
    reject_path_conflicts(inputs, [Path(path) for path in (out, csv, records_path) if path])
    validate_output(records_path, REPLAY_RECORDS, force)
    validate_output(out, SENT_LOG, force)
    validate_output(csv, DECISION_CSV, force)


class _ReplaySession(ExitStack):
    """Dispatches the engine's output to its consumers. Output files are committed only on success."""

    def __init__(
        self,
        engine: Engine,
        sent_log_path: AnyPath | None,
        csv_path: AnyPath | None,
        charts: bool,
        records: RecordOptions | None = None,
    ) -> None:
        super().__init__()
        self.engine = engine
        with ExitStack() as stack:
            self._write_sent_log = (
                stack.enter_context(open_output(Path(sent_log_path))) if sent_log_path else None
            )
            self._write_csv = stack.enter_context(open_output(Path(csv_path))) if csv_path else None
            self._records = (
                RecordOutput(engine, records, stack.enter_context(open_output(records.path)))
                if records
                else None
            )
            self.push(stack.pop_all())
        self._monitor = DriveMonitor(engine, self._records.add_decision if self._records else None)
        self._trace = Trace() if charts else None
        self.layouts, self._frames_sent = self._monitor.layouts, 0
        if self._write_csv:
            self._write_csv(table.HEADER)

    def feed_frames(self, frames: Iterable[Frame], first_frame_s: float, origin_s: float) -> None:
        if self._records:
            frames = self._records.tap_frames(frames, origin_s)
        sent_frames, decisions, times_s = self._monitor.feed_frames(frames, first_frame_s, origin_s)
        self._frames_sent += len(sent_frames)
        if self._write_sent_log:
            self._write_sent_log(format_candump_lines(sent_frames, origin_s=origin_s))
        if self._write_csv:
            self._write_csv(table.format_csv_rows(decisions, times_s, origin_s))
        if self._trace:
            self._trace.add_decisions(decisions, times_s)
        if user_callback := self.engine.on_decision:
            for decision in decisions:
                user_callback(decision._replace(time_s=origin_s + decision.time_s))

    def build_result(
        self, title: str, statistics: DriveStatistics | None, survey: BusSurvey, duration_s: float
    ) -> Replay:
        summary = build_summary(title, statistics, self._monitor, self._frames_sent, duration_s)
        replay = Replay(summary, self._trace, self._monitor.compute_health(survey) if self._trace else [])
        if self._records:
            self._records.finish_drive(summary.rejected)
        return replay
