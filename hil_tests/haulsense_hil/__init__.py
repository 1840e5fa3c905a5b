"""Hardware-in-the-loop test rig: replays vehicle traffic to a gateway and evaluates its output."""

from haulsense_hil.results import Check, ScenarioResult
from haulsense_hil.runner import run_scenario

__all__ = ["Check", "ScenarioResult", "run_scenario"]
