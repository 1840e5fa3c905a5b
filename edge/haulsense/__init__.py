"""Driving-cycle recognition and early grip warning from a truck's J1939 bus. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from haulsense.decisions import AdhesionReport as AdhesionReport
    from haulsense.decisions import Cause as Cause
    from haulsense.decisions import Cycle as Cycle
    from haulsense.decisions import Decision as Decision
    from haulsense.decisions import DrivingReport as DrivingReport
    from haulsense.decisions import Mode as Mode
    from haulsense.decisions import Status as Status
    from haulsense.decisions import Wheel as Wheel
    from haulsense.engine.factory import open_engine as open_engine
    from haulsense.engine.factory import open_models as open_models
    from haulsense.engine.state_machine import Engine as Engine
    from haulsense.errors import InputError as InputError
    from haulsense.j1939.frames import Frame as Frame
    from haulsense.logs.drive import open_drive as open_drive
    from haulsense.receiver.decoding import AdhesionMessage as AdhesionMessage
    from haulsense.receiver.decoding import DrivingMessage as DrivingMessage
    from haulsense.receiver.decoding import decode_message as decode_message
    from haulsense.replay.run import Replay as Replay
    from haulsense.replay.run import replay_frames as replay_frames
    from haulsense.replay.run import replay_log as replay_log
else:
    # Import each name lazily, to reduce the startup time of the command line.
    _EXPORTS_BY_MODULE = {
        "engine.factory": ("open_engine", "open_models"),
        "engine.state_machine": ("Engine",),
        "errors": ("InputError",),
        "j1939.frames": ("Frame",),
        "logs.drive": ("open_drive",),
        "receiver.decoding": ("AdhesionMessage", "DrivingMessage", "decode_message"),
        "replay.run": ("Replay", "replay_frames", "replay_log"),
        "decisions": (
            "AdhesionReport",
            "Cause",
            "Cycle",
            "Decision",
            "DrivingReport",
            "Mode",
            "Status",
            "Wheel",
        ),
    }
    __all__ = [name for names in _EXPORTS_BY_MODULE.values() for name in names]

    def __getattr__(name):
        for module, names in _EXPORTS_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"haulsense.{module}"), name)
        raise AttributeError(f"module 'haulsense' has no attribute {name!r}")

    def __dir__():
        return __all__
