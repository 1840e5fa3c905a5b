"""Plays a stimulus to the daemon's deterministic core on a simulated clock. Imports no Unix-only module."""

import heapq
import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path

from msgspec.structs import replace

from haulsense.config import Config
from haulsense.daemon.gateway import STATE_UPDATE_PERIOD_S, Gateway
from haulsense.daemon.learned_state import TruckStateManager
from haulsense.daemon.storage import Storage
from haulsense.engine.factory import build_engine
from haulsense.inference.models import Models
from haulsense.j1939.address_claim import build_node_name
from haulsense.j1939.frames import Frame
from haulsense_hil.player import Player, Recording
from haulsense_hil.stimulus import Stimulus

MIN_CLOCK_STEP_S = 1e-9  # guarantees progress if rounding leaves a deadline at the current time
MISSING_STATE_PATH = Path(os.devnull, "truck.json")


class _NullStorage(Storage):
    def submit_write(self, job_name: str, job: Callable[[], None], is_final: bool = False) -> None:
        """Discard `job`. Each scenario starts without learned state, as with the rig's own daemon."""


class OfflinePlayer(Player):
    def __init__(self, models: Models, config: Config) -> None:
        super().__init__(config.output.adhesion_pgn)
        config = replace(config, output=replace(config.output, transmit=True, bus=None))
        engine = build_engine(models, config)
        self._truck_state_manager = TruckStateManager(engine, MISSING_STATE_PATH, _NullStorage(Executor()))
        j1939_name = build_node_name(config.node.identity or 0, config.node.manufacturer)
        self._gateway = Gateway(engine, config, j1939_name, self._write_gateway_frame, self._get_time_s)
        self._now_s = self._next_tasks_s = 0.0
        self._recording.is_offline = True

    def play_stimulus(
        self, stimulus: Stimulus, slack_s: float, on_progress: Callable[[float], None]
    ) -> Recording:
        start_s, end_s = stimulus.interval
        self._now_s = self._next_tasks_s = next_progress_s = start_s
        with _capture_log(self._get_time_s) as log_lines:
            self._connect_link()
            for step in stimulus.generate_steps(slack_s):
                self._advance_clock(step[0])
                if len(step) == 2:
                    self._execute_action(step[1])
                elif self._is_link_up:
                    self._gateway.receive_frame((self._now_s, step[1], step[2]))
                if step[0] >= next_progress_s:
                    on_progress(step[0] - start_s)
                    next_progress_s = step[0] + 1
            self._advance_clock(end_s)
        self._recording.daemon_log = "".join(log_lines)
        return self._recording

    def _advance_clock(self, time_s: float) -> None:
        """Run each timer that expires before `time_s`, at its own time."""
        gateway = self._gateway
        while (deadline_s := min(gateway.next_deadline_s, self._next_tasks_s)) < time_s:
            self._now_s = max(deadline_s, self._now_s + MIN_CLOCK_STEP_S)
            gateway.advance_time(self._now_s)
            if self._now_s >= self._next_tasks_s:
                self._run_periodic_tasks()
                if not (gateway.truck_bus_active or gateway.engine.awake):
                    break  # nothing changes until the next frame, and a log's pause may last for years
        if time_s > self._now_s:
            self._now_s = time_s

    def _run_periodic_tasks(self) -> None:
        """Run those of the daemon's periodic tasks that affect its frames."""
        gateway, manager = self._gateway, self._truck_state_manager
        self._next_tasks_s = self._now_s + STATE_UPDATE_PERIOD_S
        manager.update_state(gateway.time_s, gateway.truck_bus_active)
        gateway.fault_monitor.expected_inputs = manager.list_expected_inputs()

    def _write_gateway_frame(self, can_id: int, data: bytes) -> bool:
        self._record_received_frame(can_id, data)
        return True

    def _get_time_s(self) -> float:
        return self._now_s

    def _send_frame(self, can_id: int, data: bytes) -> None:
        self._recording.sent_frames.append(frame := (self._now_s, can_id, data))
        if self._is_link_up:
            self._gateway.receive_frame(frame)

    def _disconnect_link(self) -> None:
        self._gateway.set_link_state(False)

    def _connect_link(self) -> None:
        self._gateway.set_link_state(True)


def iter_played_frames(stimulus: Stimulus, recording: Recording, slack_s: float) -> Iterator[Frame]:
    """Yield every frame that an offline run played. Its `recording` omits the drive, to bound memory."""
    fixed_frames = (step for step in stimulus.generate_steps(slack_s) if len(step) == 3)
    return heapq.merge(fixed_frames, recording.sent_frames, key=itemgetter(0))


@contextmanager
def _capture_log(clock: Callable[[], float]) -> Iterator[list[str]]:
    """Yield a list that receives the daemon's log lines with simulated times, without repetitions."""
    lines: list[str] = []

    class ListHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            text = f" s: {record.getMessage()}\n"
            if not (lines and lines[-1].endswith(text)):
                lines.append(f"{clock():.2f}{text}")

    logger, handler = logging.getLogger("haulsense"), ListHandler()
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield lines
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
