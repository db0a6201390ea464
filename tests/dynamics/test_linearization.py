"""`linearize` against the nonlinear models."""

import chassis_gym as cg
import control
import numpy as np
import pytest
from helpers import FORMS, compute_max_error, ignore_model_range_warnings, make_sine


@ignore_model_range_warnings
@pytest.mark.parametrize(("model", "form"), [("kinematic", None), *[("eight_dof", form) for form in FORMS]])
@pytest.mark.parametrize("speed", [20.0, -4.0])
def test_linearize_predicts_small_signal_response(model, form, speed):
    van = cg.load_vehicle("van").replace(wheel_inertia=0.1)  # the linear model has no wheel spin
    run = cg.simulate(van, model, speed=speed, duration=3, steer=make_sine(1e-4), hold_speed=True, form=form)
    plant = cg.linearize(van, model, speed=speed, form=form)[:, "steer"]
    response = control.forced_response(plant, run.time.to_numpy(), run.steer.to_numpy(), squeeze=False)
    for name, values in zip(plant.output_labels, np.asarray(response.outputs), strict=True):
        assert compute_max_error(run[name], values) < 0.005, name


def test_linearize_rejects_zero_speed():
    with pytest.raises(cg.InputError, match="divide by speed"):
        cg.linearize("sedan", speed=0)
