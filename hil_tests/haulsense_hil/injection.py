"""Applies a scenario's faults to a stream of frames. A fault that has no effect raises InputError."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from haulsense.errors import InputError
from haulsense.j1939.frames import Frame, extract_pgn
from haulsense.j1939.layouts import Layout
from haulsense_hil.intervals import format_interval
from haulsense_hil.scenario import (
    Delay,
    Drop,
    Fault,
    Freeze,
    Noise,
    Offset,
    Override,
    Scale,
    SignalFault,
    Silence,
)
from haulsense_train.simulator.bus import Traffic
from haulsense_train.simulator.faults import SignalSelection, delay_signal, override_signal, transform_signal

CONTROL_PGNS = frozenset({0x0000, 0x0400})  # TSC1 and XBR actuate the engine and the brakes
CONTEXT_S = 15.0  # buffered around a signal fault: a slow message's previous value, and broadcast packets


class FaultInjector:
    def __init__(
        self,
        faults: Sequence[Fault],
        input_layouts: Mapping[str, Layout],
        dbc_layouts: Sequence[Layout],
        play_control_messages: bool,
    ) -> None:
        """`dbc_layouts` are the signals of the user's DBC. A name in `input_layouts` takes precedence."""
        self._faults, self._play_control_messages = faults, play_control_messages
        self._pgn_by_name = {each.message_name: each.pgn for each in input_layouts.values()}
        self._layouts_by_name: dict[str, list[Layout]] = defaultdict(list)
        for layout in dbc_layouts:
            self._layouts_by_name[layout.name].append(layout)
            self._layouts_by_name[f"{layout.message_name}.{layout.name}"].append(layout)
        self._layouts_by_name |= {name: [layout] for name, layout in input_layouts.items()}

    def inject_faults(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        if not self._play_control_messages:
            frames = (frame for frame in frames if extract_pgn(frame[1]) not in CONTROL_PGNS)
        for fault in self._faults:
            if isinstance(fault, Silence):
                frames = _apply_message_fault(frames, fault, {None: "any message"})
            elif isinstance(fault, Drop | Freeze):
                names_by_pgn: dict[int | None, object] = {
                    self._resolve_pgn(message): message for message in fault.messages
                }
                frames = _apply_message_fault(frames, fault, names_by_pgn)
            elif isinstance(fault, SignalFault):
                frames = _apply_signal_fault(
                    frames, fault, {name: self._resolve_signal(name) for name in fault.signals}
                )
        return frames

    def _resolve_pgn(self, message: str | int) -> int:
        if isinstance(message, int):
            return message
        if message not in self._pgn_by_name:
            raise InputError(
                f"no message is named {message!r}; specify a PGN or one of {', '.join(self._pgn_by_name)}"
            )
        return self._pgn_by_name[message]

    def _resolve_signal(self, name: str) -> Layout:
        if name not in self._layouts_by_name:
            closest_name = get_close_matches(name, self._layouts_by_name, n=1, cutoff=0)[0]
            raise InputError(f"no signal is named {name!r}; the closest match is {closest_name!r}")
        layout, *others = self._layouts_by_name[name]
        if others:
            raise InputError(
                f"several messages have a signal {name!r}; specify e.g. '{layout.message_name}.{name}'"
            )
        return layout


def _apply_message_fault(
    frames: Iterable[Frame], fault: Drop | Freeze | Silence, names_by_pgn: Mapping[int | None, object]
) -> Iterator[Frame]:
    """Apply `fault` to the PGNs in `names_by_pgn`. A silence has the single key None."""
    start_s, end_s = fault.between_s
    first_payload_by_id: dict[int, bytes] = {}
    unmatched_names = dict(names_by_pgn)
    for frame in frames:
        time_s, can_id, data = frame
        if start_s <= time_s <= end_s:
            pgn = None if isinstance(fault, Silence) else extract_pgn(can_id)
            if pgn in names_by_pgn:
                unmatched_names.pop(pgn, None)
                if not isinstance(fault, Freeze):
                    continue
                frame = time_s, can_id, first_payload_by_id.setdefault(can_id, data)
        yield frame
    if unmatched_names:
        name = next(iter(unmatched_names.values()))
        raise InputError(
            f"the drive has no frame of {name} between {format_interval(fault.between_s)}, "
            "so the fault would have no effect"
        )


def _apply_signal_fault(
    frames: Iterable[Frame], fault: SignalFault, layouts: Mapping[str, Layout]
) -> Iterator[Frame]:
    """Buffer only the frames around `fault.between_s`, so that memory does not grow with the drive."""
    first_s = fault.between_s[0] - CONTEXT_S - (fault.delay_s if isinstance(fault, Delay) else 0)
    frame_iterator, window_frames = iter(frames), []
    for frame in frame_iterator:
        if frame[0] < first_s:
            yield frame
            continue
        window_frames.append(frame)
        if frame[0] > fault.between_s[1] + CONTEXT_S:
            break
    for name, layout in layouts.items():
        faulty_frames = _change_signal(window_frames, fault, layout)
        if faulty_frames == window_frames:
            source = "" if fault.source_address is None else f" from address {fault.source_address}"
            raise InputError(
                f"the {fault.__struct_config__.tag} fault changes no value of {name}{source} between "
                f"{format_interval(fault.between_s)}, so it would have no effect; "
                "`haulsense inspect` lists the signals and addresses of a log"
            )
        window_frames = faulty_frames
    yield from window_frames
    yield from frame_iterator


def _change_signal(frames: Sequence[Frame], fault: SignalFault, layout: Layout) -> list[Frame]:
    traffic = Traffic(
        np.array([frame[0] for frame in frames], float),
        np.array([frame[1] for frame in frames], np.int64),
        np.array([frame[2].ljust(8, b"\xff") for frame in frames], "V8"),
    )
    selection = SignalSelection(layout, *fault.between_s, fault.source_address)
    match fault:
        case Override(value=value):
            traffic = override_signal(traffic, selection, value)
        case Scale(factor=factor):
            traffic = transform_signal(traffic, selection, lambda values: values * factor)
        case Offset(value=offset):
            traffic = transform_signal(traffic, selection, lambda values: values + offset)
        case Noise(std=std, seed=seed):
            rng = np.random.default_rng([seed, *layout.name.encode()])  # independent for each signal
            traffic = transform_signal(traffic, selection, lambda values: rng.normal(values, std))
        case Delay(delay_s=delay_s):
            traffic = delay_signal(traffic, selection, delay_s)
        case _:
            traffic = override_signal(traffic, selection, "error")
    return [
        (time_s, can_id, payload[: len(data)])
        for (time_s, can_id, data), payload in zip(frames, traffic.payloads.tolist(), strict=True)
    ]
