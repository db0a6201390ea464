"""The Magic Formula, Dugoff and linear force models."""

import chassis_gym as cg
import numpy as np
import pytest
import reference
from helpers import TIRES
from hypothesis import given
from hypothesis import strategies as st

ONES = np.ones(4)
REAR_LEFT = 2
VEHICLE_NAMES = st.sampled_from(["sedan", "van"])
LOADS = st.floats(100, 9000)
FRICTIONS = st.floats(0.1, 1.3)


def compute_forces(vehicle_name, model, fz, kappa, tan_alpha, friction=1.0):
    """Return Fx and Fy of the rear left tire."""
    kappa, tan_alpha = (slip[..., None] * ONES for slip in np.broadcast_arrays(kappa, tan_alpha))
    tires = cg.load_vehicle(vehicle_name).make_tires(model)
    fx, fy, _ = tires.compute_forces(fz * ONES, kappa, tan_alpha, friction, ONES)
    return np.array([fx[..., REAR_LEFT], fy[..., REAR_LEFT]])


@given(VEHICLE_NAMES, LOADS, st.floats(-1, 1), st.floats(-2, 2), FRICTIONS)
def test_magic_formula_matches_reference_equations(vehicle_name, fz, kappa, tan_alpha, friction):
    tire = cg.load_vehicle(vehicle_name).tire.rear
    expected = reference.evaluate_magic_formula(tire, fz, kappa, tan_alpha, friction)
    actual = compute_forces(vehicle_name, "magic_formula", fz, kappa, tan_alpha, friction)
    assert actual == pytest.approx(expected, abs=1e-4)


def test_dugoff_matches_closed_form():
    # The sedan's tire at its nominal load.
    fz, Cx, Dx, Dy = 4000, 76000, 4200, 4000
    Cy = 52000 * np.sin(2 * np.arctan(4000 / 6400))
    assert compute_forces("sedan", "dugoff", fz, 0.0, 0.02)[1] == pytest.approx(-Cy * 0.02)
    assert compute_forces("sedan", "dugoff", fz, 0.0, 0.2)[1] == pytest.approx(
        -Dy * (1 - Dy / (4 * Cy * 0.2))
    )
    assert compute_forces("sedan", "dugoff", fz, -0.01, 0.0)[0] == pytest.approx(-Cx * 0.01 / 0.99)
    assert compute_forces("sedan", "dugoff", fz, -1.0, 0.0)[0] == pytest.approx(-Dx)


@pytest.mark.parametrize("model", TIRES)
@given(VEHICLE_NAMES, LOADS, FRICTIONS)
def test_friction_scales_peak_force_but_not_stiffness(model, vehicle_name, fz, friction):
    small_slip_forces = compute_forces(vehicle_name, model, fz, 1e-7, 1e-7, friction)
    assert small_slip_forces == pytest.approx(
        compute_forces(vehicle_name, "linear", fz, 1e-7, 1e-7), rel=1e-4
    )
    if model != "linear":
        tan_alpha = np.geomspace(1e-3, 100, 2000)
        _, fy = compute_forces(vehicle_name, model, fz, 0.0, tan_alpha, friction)
        _, nominal_fy = compute_forces(vehicle_name, model, fz, 0.0, tan_alpha)
        assert fy.min() == pytest.approx(friction * nominal_fy.min(), rel=1e-3)


@pytest.mark.parametrize("model", ["magic_formula", "dugoff"])
@given(VEHICLE_NAMES, LOADS, FRICTIONS)
def test_combined_slip_force_opposes_slip_and_peaks_near_friction_ellipse(model, vehicle_name, fz, friction):
    kappa, tan_alpha = np.meshgrid(-np.geomspace(1e-3, 1, 50), np.geomspace(1e-3, 30, 50))
    fx, fy = compute_forces(vehicle_name, model, fz, kappa, tan_alpha, friction)
    assert fx.max() <= 0
    assert fy.max() <= 0
    formula = cg.load_vehicle(vehicle_name).make_tires().formula
    peak_fx = formula.compute_peak_fx(fz * ONES)[REAR_LEFT]
    peak_fy = formula.compute_peak_fy(fz * ONES)[REAR_LEFT]
    friction_utilization = np.hypot(fx / peak_fx, fy / peak_fy) / friction
    assert 0.95 < friction_utilization.max() < 1.15


@pytest.mark.parametrize("model", TIRES)
def test_zero_load_gives_zero_force(model):
    assert compute_forces("van", model, 0.0, -0.5, 0.3).tolist() == [0, 0]
