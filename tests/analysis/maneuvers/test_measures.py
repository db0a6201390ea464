"""Each maneuver measure, on a signal for which it is known in closed form."""

import numpy as np
import pytest
from chassis_gym.analysis.maneuvers import measures
from hypothesis import given
from hypothesis import strategies as st

TIME = np.arange(0, 12, 0.005)
# The step lies midway between two samples, so that interpolation gives its exact time.
TIME_SINCE_STEP = np.maximum(TIME - 1.0025, 0)
UNIT_STEP = 1.0 * (TIME_SINCE_STEP > 0)


@given(st.floats(0.1, 10), st.floats(-1, 13))
def test_first_crossing_interpolates_between_samples(slope, crossing_time):
    expected = max(crossing_time, 0) if crossing_time <= TIME[-1] else np.nan
    actual = measures.find_first_crossing(TIME, slope * TIME, slope * crossing_time)
    assert actual == pytest.approx(expected, nan_ok=True)


@given(st.floats(0.05, 0.8), st.sampled_from([-2.0, 0.3]))
def test_step_response_matches_first_order_system(time_constant, gain):
    output = gain * (1 - np.exp(-TIME_SINCE_STEP / time_constant))
    response = measures.measure_step_response(TIME, UNIT_STEP, output)
    assert response.steady_value == pytest.approx(gain, rel=1e-3)
    assert response.response_time == pytest.approx(time_constant * np.log(10), rel=1e-3)
    assert response.overshoot < 1e-5
    assert np.isnan(response.peak_time)


@given(st.floats(4, 12), st.floats(0.25, 0.8))
def test_step_response_matches_second_order_system(omega, zeta):
    damped_ratio = np.sqrt(1 - zeta**2)
    envelope = np.exp(-zeta * omega * TIME_SINCE_STEP) / damped_ratio
    output = 1 - envelope * np.sin(omega * damped_ratio * TIME_SINCE_STEP + np.arccos(zeta))
    response = measures.measure_step_response(TIME, -UNIT_STEP, -output)
    assert response.overshoot == pytest.approx(np.exp(-np.pi * zeta / damped_ratio), abs=3e-4)
    assert response.peak_time == pytest.approx(np.pi / (omega * damped_ratio), abs=0.003)


def test_step_response_is_nan_when_not_settled():
    assert np.isnan(measures.measure_step_response(TIME, UNIT_STEP, TIME_SINCE_STEP)).all()


@given(st.floats(0.6, 2), st.floats(0.2, 0.65))
def test_frequency_response_measures_match_second_order_system(natural_frequency, zeta):
    frequencies = np.arange(0.005, 4, 0.005)
    frequency_ratio = frequencies / natural_frequency
    response = 3 / (1 - frequency_ratio**2 + 2j * zeta * frequency_ratio)
    peak_ratio_squared = 1 - 2 * zeta**2
    expected = {
        "yaw_rate_gain": 3,
        "resonance": 1 / (2 * zeta * np.sqrt(1 - zeta**2)),
        "bandwidth": natural_frequency * np.sqrt(peak_ratio_squared + np.sqrt(peak_ratio_squared**2 + 1)),
        "phase_lag_at_1Hz": np.arctan2(2 * zeta / natural_frequency, 1 - natural_frequency**-2),
        "natural_frequency": natural_frequency,
        "damping_ratio": zeta,
    }
    assert measures.measure_frequency_response(frequencies, response) == pytest.approx(expected, rel=1e-3)


def test_second_order_fit_is_nan_for_first_order_lag():
    frequencies = np.arange(0.1, 4, 0.02)
    assert np.isnan(measures.fit_second_order_system(frequencies, 1 / (1 + 1j * frequencies))).all()


def test_second_order_fit_is_nan_for_pure_delay():
    frequencies = np.arange(0.1, 4, 0.02)
    assert np.isnan(measures.fit_second_order_system(frequencies, np.exp(-1j * np.pi * frequencies))).all()


def test_frequency_response_estimate_recovers_gain_and_delay():
    steer, output = (np.exp(-(((TIME - center) / 0.05) ** 2)) for center in (3, 3.1))
    frequencies, response = measures.estimate_frequency_response(TIME, steer, 2 * output, 4)
    assert response == pytest.approx(2 * np.exp(-0.2j * np.pi * frequencies))


def test_reference_angle_is_fitted_on_linear_range_of_ramp():
    angle = 0.2 * TIME
    ay = np.clip(8 * (angle - 0.05), 0, 4.5) * np.where(TIME < 9, 1, 0.5)
    assert measures.fit_reference_angle(-angle, -ay) == pytest.approx(0.05 + 0.3 * 9.81 / 8)


@given(st.floats(0.3, 3), st.sampled_from([-1, 1]))
def test_sine_with_dwell_measures_match_closed_form(time_constant, sign):
    handwheel = np.interp(TIME, [1, 1.5, 2.5, 3], [0, 1, -1, 0])
    # The ratios refer to the first peak after the reversal, -0.5, and not to the larger one, -0.6.
    yaw_rate = np.interp(TIME, [1, 1.6, 2.4, 2.6, 3], [0, 0.9, -0.5, -0.4, -0.6])
    yaw_rate *= np.exp(-np.maximum(TIME - 3, 0) / time_constant)
    steer_start_time = 1 + 0.5 * np.radians(5)
    ay = 9 * (TIME - steer_start_time)
    actual = measures.measure_sine_with_dwell(
        TIME, sign * handwheel, sign * yaw_rate, sign * ay, steer_end_time=3
    )
    expected = {
        "lateral_displacement": 9 * 1.07**3 / 6,
        "yaw_rate_ratio_1s": 1.2 * np.exp(-1 / time_constant),
        "yaw_rate_ratio_1.75s": 1.2 * np.exp(-1.75 / time_constant),
    }
    assert actual == pytest.approx(expected, rel=1e-4)


def test_braking_measures_include_brake_delay():
    actual = measures.measure_braking(TIME, np.clip(28 - 7 * (TIME - 1.2), 0, 28), onset_time=1)
    expected = {"stopping_distance": 0.2 * 28 + 28**2 / 14, "stopping_time": 4.2, "deceleration": 7}
    assert actual == pytest.approx(expected, rel=1e-3)
