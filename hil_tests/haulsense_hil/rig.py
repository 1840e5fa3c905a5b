"""Loads scenarios and evaluates their recordings."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from haulsense.config import Config
from haulsense.errors import InputError
from haulsense.j1939.layouts import list_dbc_layouts, load_layouts
from haulsense_hil import identity, latency
from haulsense_hil.conformance import ConformanceChecker
from haulsense_hil.drives import iter_drive_frames
from haulsense_hil.expectations import evaluate_expectation
from haulsense_hil.injection import FaultInjector
from haulsense_hil.player import Recording
from haulsense_hil.results import Check, GatewayIdentity, Latency, ScenarioResult
from haulsense_hil.scenario import SignalFault, load_scenario
from haulsense_hil.stimulus import Stimulus, build_stimulus
from haulsense_hil.transcript import GatewayMessage, decode_transcript

WHEEL_SIGNALS = ("rear_left_kmh", "rear_left_relative_kmh")  # one signal each from HRW and EBC2


class Rig:
    def __init__(self, config: Config, slack_s: float = 0.0, play_control_messages: bool = False) -> None:
        self._output_config, self._slack_s = config.output, slack_s
        self._play_control_messages = play_control_messages
        self._dbc_path = Path(config.input.dbc) if config.input.dbc else None
        self._layouts = load_layouts(self._dbc_path)

    def load_stimulus(self, path: Path, offline: bool = False) -> Stimulus:
        """Load and fully validate the scenario at `path`, without opening a bus."""
        scenario = load_scenario(path)
        has_signal_fault = any(isinstance(fault, SignalFault) for fault in scenario.fault)
        dbc_layouts = list_dbc_layouts(self._dbc_path) if self._dbc_path and has_signal_fault else []
        injector = FaultInjector(scenario.fault, self._layouts, dbc_layouts, self._play_control_messages)
        read_drive = partial(iter_drive_frames, scenario.drive, path.parent, self._layouts)
        try:
            return build_stimulus(scenario, read_drive, injector, is_real_time=not offline)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def evaluate_recording(
        self,
        scenario_name: str,
        stimulus: Stimulus,
        recording: Recording,
        local_identity: GatewayIdentity | None = None,
        is_candidate: bool = False,
    ) -> ScenarioResult:
        """Evaluate `recording`. Without `local_identity`, identify the gateway from its messages."""
        scenario, interval, slack_s = stimulus.scenario, stimulus.interval, self._slack_s
        transcript = decode_transcript(recording.received_frames, self._output_config)
        gateway = local_identity or identity.decode_identity(transcript)
        checks = []
        if recording.crash_reason:
            checks.append(Check("daemon keeps running", "failed", recording.crash_reason))
        checks += [
            evaluate_expectation(each, scenario, transcript, interval, slack_s) for each in scenario.expect
        ]
        if scenario.release is not None:
            checks.append(identity.check_release(f"release {scenario.release}", scenario.release, transcript))
        if is_candidate and gateway.release is not None:
            checks.append(identity.check_candidate(gateway.release, transcript))
        delays_s = latency.measure_response_delays_s(recording, transcript)
        active_intervals = stimulus.compute_active_intervals(slack_s)
        checks += ConformanceChecker(
            recording, transcript, active_intervals, delays_s, stimulus, slack_s
        ).run_checks()
        if recording.is_offline:
            checks.append(Check("latency", "skipped", "requires a real bus"))
        return ScenarioResult(
            scenario_name,
            checks,
            round(interval[1] - interval[0], 3),
            self._measure_latencies(recording, transcript, list(delays_s.values())),
            recording.daemon_log,
            gateway,
            recording.is_offline,
        )

    def _measure_latencies(
        self, recording: Recording, transcript: Sequence[GatewayMessage], response_delays_s: list[float]
    ) -> dict[str, Latency]:
        if recording.is_offline or not response_delays_s:
            return {}
        wheel_pgns = [self._layouts[signal].pgn for signal in WHEEL_SIGNALS]
        warning_delays_s = latency.measure_warning_delays_s(
            recording, transcript, wheel_pgns, median(response_delays_s)
        )
        delays_s = {"answer": response_delays_s, "warning": warning_delays_s}
        return {kind: latency.summarise_delays(delays) for kind, delays in delays_s.items() if delays}
