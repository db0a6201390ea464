"""Steady-state cornering against closed-form results."""

import chassis_gym as cg
import numpy as np
import pytest
from chassis_gym.dynamics.validity import compute_rollover_threshold


@pytest.mark.parametrize("speed_name", ["characteristic_speed", "critical_speed"])
def test_linear_single_track_matches_closed_form_gradients(speed_name, oversteering_sedan):
    vehicle = oversteering_sedan if speed_name == "critical_speed" else cg.load_vehicle("sedan")
    Cf, Cr = vehicle.cornering_stiffness
    a, b, L, m = vehicle.cg_to_front_axle, vehicle.cg_to_rear_axle, vehicle.wheelbase, vehicle.mass
    K = m / L * (b / Cf - a / Cr)
    measures = cg.steady_cornering(vehicle, "single_track", tire="linear").measures
    assert measures["understeer_gradient"] == pytest.approx(K, rel=2e-3)
    assert measures["sideslip_gradient"] == pytest.approx(-m * a / (L * Cr), rel=2e-3)
    assert measures[speed_name] == pytest.approx(np.sqrt(L / abs(K)), rel=2e-3)


def test_loaded_van_matches_closed_form_roll_gradient_and_rollover_threshold():
    measures = cg.steady_cornering("van", roof_load=150).measures
    sprung_mass, unsprung_mass, half_track = 1316.6 + 150, 162.2, 1.559 / 2
    mass = sprung_mass + unsprung_mass
    sprung_moment = 1316.6 * 0.804 + 150 * 1.95  # mass times height, kg m
    roll_gradient = sprung_moment / (58720 + 44755 - sprung_moment * 9.81)
    cg_height = (sprung_moment + unsprung_mass * 0.344) / mass
    threshold = 9.81 * half_track / (cg_height + sprung_moment * roll_gradient * 9.81 / mass)
    assert measures["roll_gradient"] == pytest.approx(roll_gradient, rel=2e-3)
    assert measures["static_stability_factor"] == pytest.approx(half_track / cg_height)
    chassis = cg.load_vehicle("van").with_payload(150).make_chassis()
    assert compute_rollover_threshold(chassis) == pytest.approx(threshold, rel=5e-3)
    assert measures["max_steady_ay"] == pytest.approx(threshold, rel=0.04)
