"""The `Task` base class: action slots and the documentation of its hooks."""

import inspect

import numpy as np
import pytest
from chassis_gym.dynamics.actuators import Controls
from chassis_gym.dynamics.compiled import as_array
from chassis_gym.envs.task import BRAKE_SLOTS, DRIVE_SLOTS, MOTOR_SLOTS, STEER_SLOTS, Task, make_wheel_actions


@pytest.mark.parametrize(
    ("field_name", "slots"),
    [("steer", STEER_SLOTS), ("drive", DRIVE_SLOTS), ("brake", BRAKE_SLOTS), ("motors", MOTOR_SLOTS)],
)
def test_slot_constants_address_their_control(field_name, slots):
    assert tuple(np.flatnonzero(as_array(Controls().assign(**{field_name: 1.0})))) == slots


def test_slot_constants_equal_the_released_numbers():
    assert (STEER_SLOTS, DRIVE_SLOTS, BRAKE_SLOTS, MOTOR_SLOTS) == ((0,), (1,), (2, 3, 4, 5), (6, 7, 8, 9))
    expected = {"brake_fl": (2,), "brake_fr": (3,), "brake_rl": (4,), "brake_rr": (5,)}
    assert make_wheel_actions("brake", BRAKE_SLOTS) == expected


def test_every_public_method_documents_whether_it_is_compiled():
    methods = {
        name: getattr(Task, name)
        for name in vars(Task)
        if not name.startswith("_") and inspect.isroutine(getattr(Task, name))
    }
    assert {"begin", "judge", "observe", "disturb", "signals", "build_setup"} < methods.keys()
    assert [
        name for name, method in methods.items() if "compiled" not in (method.__doc__ or "").lower()
    ] == []
