import pytest

from haulsense.adhesion.checkpoint import LearnedCheckpoint
from haulsense.adhesion.learned import LearnedTruck

RESTORED = LearnedTruck(wheelbase_m=5.5, rear_radius_offset=0.01)
FIRST, SECOND = LearnedTruck(rear_radius_offset=0.02), LearnedTruck(rear_radius_offset=0.03)
FIRST_CONFIRMED = LearnedTruck(wheelbase_m=5.5, rear_radius_offset=0.02)


def build_checkpoint(*learned_values):
    checkpoint = LearnedCheckpoint()
    checkpoint.reset_values(RESTORED)
    for learned in learned_values:
        checkpoint.advance_values(learned)
    return checkpoint


def test_new_checkpoint_has_no_value():
    assert LearnedCheckpoint().get_confirmed() == LearnedCheckpoint().roll_back(60) == LearnedTruck()


def test_value_is_confirmed_one_interval_after_it_was_learned():
    assert build_checkpoint(FIRST).get_confirmed() == RESTORED
    assert build_checkpoint(FIRST, SECOND).get_confirmed() == FIRST_CONFIRMED


def test_confirmation_is_due_after_each_5_s_of_consistent_driving():
    checkpoint = LearnedCheckpoint()
    for _ in range(2):
        assert [checkpoint.add_consistent_time(step_s) for step_s in (4.9, 0.2)] == [False, True]
        checkpoint.advance_values(FIRST)


@pytest.mark.parametrize(("faulty_s", "expected"), [(9.9, FIRST_CONFIRMED), (10.1, RESTORED)])
def test_fault_of_over_10_s_also_discards_the_values_confirmed_in_this_drive(faulty_s, expected):
    checkpoint = build_checkpoint(FIRST, SECOND)
    checkpoint.add_consistent_time(4.0)
    assert (checkpoint.roll_back(faulty_s), checkpoint.consistent_s) == (expected, 0)
    checkpoint.advance_values(SECOND)
    assert checkpoint.get_confirmed() == expected


def test_reset_discards_the_provisional_values():
    checkpoint = build_checkpoint(FIRST, SECOND)
    checkpoint.add_consistent_time(4.0)
    checkpoint.reset_values(RESTORED)
    assert checkpoint == build_checkpoint()
    assert checkpoint.consistent_s == 0
