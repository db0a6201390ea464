"""The stable region in the plane of sideslip and yaw rate."""

import chassis_gym as cg
import numpy as np
from chassis_gym.analysis.maneuvers.runner import ManeuverRunner


def test_stable_region_is_symmetric_and_grows_under_control():
    passive, controlled = (cg.phase_plane("sedan", "single_track", agent) for agent in ("passive", "lqr"))
    assert (passive.stable == passive.stable[::-1, ::-1]).all()
    assert passive.stable[24, 24]  # straight running
    assert not passive.stable[-1, 0]  # the yaw rate increases the magnitude of the sideslip
    assert controlled.stable.sum() > passive.stable.sum()


def test_stable_region_excludes_runs_that_recover_from_45_degrees_of_sideslip():
    plane = cg.phase_plane("sedan", "single_track", speed=30.0)
    # Without `stop_on_spin` these runs continue past 45°, so the criteria can be evaluated independently.
    scenarios = [
        {"speed": 30.0, "start_sideslip": sideslip, "start_yaw_rate": yaw_rate}
        for yaw_rate in plane.yaw_rates
        for sideslip in plane.sideslips
    ]
    runs = ManeuverRunner("sedan", "single_track").run_scenarios(
        scenarios, 5.0, channels=("sideslip", "yaw_rate")
    )
    signals = np.degrees(np.abs([run[["sideslip", "yaw_rate"]].to_numpy() for run in runs]))
    has_recovered = (signals[:, -100:].max(axis=(1, 2)) < 2).reshape(plane.stable.shape)
    peak_sideslip = signals[:, :, 0].max(axis=1).reshape(plane.stable.shape)
    expected = has_recovered & (peak_sideslip < 45)

    # On both sides of 45°, some runs within 1° of it recover, so a shifted threshold changes the region.
    for offset in (-0.5, 0.5):
        is_near_threshold = has_recovered & (np.abs(peak_sideslip - 45 - offset) < 0.5)
        assert is_near_threshold.any()
        assert (plane.stable[is_near_threshold] == (offset < 0)).all()
    assert (plane.stable == expected)[::4, ::4].all()
    assert [run.attrs["stable"] for run in plane.trajectories] == expected[::4, ::4].ravel().tolist()
    # Between the coarse grid points, only the cells on the boundary are simulated.
    assert (plane.stable != expected).mean() < 0.005


def test_stable_region_excludes_two_wheel_lift():
    plane = cg.phase_plane("van", "fourteen_dof", roof_load=150)
    lifted_runs = [run for run in plane.trajectories if run.attrs["lifted"]]
    assert any(run.attrs["ended"] == "duration" for run in lifted_runs)  # the wheels land again
    assert not any(run.attrs["stable"] for run in lifted_runs)
