import can
import pytest

from haulsense_hil.pty_bus import PtyBus

EXTENDED_MESSAGE = can.Message(arbitration_id=0x08FE6E0B, data=bytes(range(8)))
STANDARD_MESSAGE = can.Message(arbitration_id=0x123, is_extended_id=False, data=b"")


@pytest.fixture
def bus():
    with PtyBus() as bus:
        yield bus


def open_adapter(bus):
    adapter = can.Bus(interface="slcan", channel=bus.channel, sleep_after_open=0)
    assert bus.wait_until_open(10)
    return adapter


def get_frame_fields(message):
    return message.arbitration_id, message.is_extended_id, message.data


@pytest.mark.parametrize("message", [EXTENDED_MESSAGE, STANDARD_MESSAGE])
def test_frames_are_delivered_in_both_directions(bus, message):
    with open_adapter(bus) as adapter:
        bus.send(message)
        assert get_frame_fields(adapter.recv(10)) == get_frame_fields(message)
        adapter.send(message)
        assert get_frame_fields(bus.recv(10)) == get_frame_fields(message)


def test_frames_sent_before_channel_open_are_dropped(bus):
    bus.send(STANDARD_MESSAGE)
    with open_adapter(bus) as adapter:
        bus.send(EXTENDED_MESSAGE)
        assert get_frame_fields(adapter.recv(10)) == get_frame_fields(EXTENDED_MESSAGE)


def test_burst_larger_than_pty_buffer_is_delivered_without_loss(bus):
    with open_adapter(bus) as adapter:
        for can_id in range(1000):
            bus.send(can.Message(arbitration_id=can_id, data=bytes(8)))
        for can_id in range(1000):
            bus.recv(0)
            assert adapter.recv(10).arbitration_id == can_id


def test_disconnect_raises_in_adapter_and_reconnect_restores_link(bus):
    adapter = open_adapter(bus)
    bus.disconnect_device()
    with pytest.raises(can.CanOperationError):
        adapter.recv(10)
    with pytest.raises(can.CanOperationError):
        adapter.shutdown()
    bus.connect_device()
    with open_adapter(bus) as adapter:
        bus.send(EXTENDED_MESSAGE)
        assert get_frame_fields(adapter.recv(10)) == get_frame_fields(EXTENDED_MESSAGE)
