"""The single-track (2-DOF) model. The origin is the whole vehicle's CG.

    m (dv/dt + u r) = Fyf + Fyr
    Izz dr/dt       = a Fyf − b Fyr + Mz

With linear tires it is the textbook model, with small angles: Fyf = Cf (steer − (v + a r) / u) and
Fyr = −Cr (v − b r) / u. With saturating tires the angles are exact, so that a spin dissipates energy.

Each axle has two tires with a common slip angle and static loads. Their torques produce Mz and reduce the
available lateral force.
"""

from typing import Any

import numpy as np

from ...common.signals import expand_wheel_signals
from ..compiled import Quad, clip, cos, inline, maximum, quad, sin, sqrt, sum_wheels, where
from ..tires.forces import (
    CREEP_SPEED,
    LINEAR,
    FixedLoadTires,
    Tires,
    compute_rolling_direction,
    compute_slip_speed,
)
from .car import Inputs, Parameters
from .point_mass import PointMassCar, PointMassScratch

ABS_PEAK_FRACTION = 0.9  # of the peak force at which ABS brakes, which leaves 44% of the lateral force


class SingleTrackParameters(Parameters):
    wheel_x: Quad  # ahead of the CG: a, a, −b, −b, m
    static_tires: FixedLoadTires  # the tires at their static loads
    eigenvalue_times_speed: float  # −trace of the state matrix, times the speed, m/s²


class SingleTrackScratch(PointMassScratch):
    steer: Quad  # each axle's mean angle, rad
    cos_steer: Quad
    sin_steer: Quad
    tan_alpha: Quad  # tangent of the slip angle
    fx: Quad  # in the wheel frame, N
    fy: Quad


class SingleTrack(PointMassCar):
    """The single-track model: lateral and yaw motion, with the speed of a point mass."""

    max_step = 0.01
    ignored_settings = PointMassCar.ignored_settings | {"form"}

    parameters: SingleTrackParameters
    scratch: SingleTrackScratch

    def prepare(self, tires: Tires) -> None:
        """Compute the axle positions and the tire properties at the static loads."""
        chassis, parameters = self.chassis, self.parameters
        a, b = chassis.L - chassis.get_cg_to_rear(), chassis.get_cg_to_rear()
        parameters.wheel_x = quad(a, a, -b, -b)
        parameters.static_tires.precompute_factors(tires, chassis.static_load)
        inverse_mass = 1 / chassis.m + parameters.wheel_x * parameters.wheel_x / chassis.Izz
        parameters.eigenvalue_times_speed = sum_wheels(
            parameters.static_tires.cornering_stiffness * inverse_mass
        )

    @inline
    def estimate_max_eigenvalue(self, target: Inputs, dt: float) -> float:
        """Return the magnitude of the trace of the lateral state matrix, 1/s."""
        return self.parameters.eigenvalue_times_speed / maximum(abs(self.state.vx), CREEP_SPEED)

    @inline
    def can_reuse_predictor_rate(self) -> bool:
        """Return True above 1 m/s. The rate is discontinuous when the car comes to rest."""
        return self.state.vx > 1.0

    @inline
    def steer_angles(self, steer: float) -> Quad:
        """Return `steer` for both front wheels, without Ackermann geometry, rad."""
        return quad(steer, steer, 0.0, 0.0)

    @inline
    def compute_transmitted_torque(self) -> Quad:
        """Return the magnitude of each tire's longitudinal force times the wheel radius, N m."""
        return self.chassis.Rw * abs(self.scratch.fx)

    @inline
    def process_inputs(self) -> None:
        """Average the wheel angles of each axle."""
        scratch, angles = self.scratch, self.inputs.wheel_steer
        front, rear = 0.5 * (angles[0] + angles[1]), 0.5 * (angles[2] + angles[3])
        scratch.steer = quad(front, front, rear, rear)
        scratch.cos_steer, scratch.sin_steer = cos(scratch.steer), sin(scratch.steer)

    def evaluate(self, tires: Tires) -> None:
        """Evaluate the slip angles, the tire forces and the equations of motion."""
        chassis, parameters, inputs = self.chassis, self.parameters, self.inputs
        scratch, rate = self.scratch, self.rate
        u, v, r = self.state.vx, self.state.vy, self.state.yaw_rate

        # Hub velocities in the wheel frame, and slip angles. Linear tires use small angles.
        axle_vy = v + parameters.wheel_x * r
        if tires.model == LINEAR:
            cos_steer, sin_steer = quad(1.0, 1.0, 1.0, 1.0), quad(0.0, 0.0, 0.0, 0.0)
            hub_vx, hub_vy = u * cos_steer, axle_vy - u * scratch.steer
            scratch.tan_alpha = hub_vy / compute_slip_speed(hub_vx)
            coriolis_force = 0.0
        else:
            cos_steer, sin_steer = scratch.cos_steer, scratch.sin_steer
            hub_vx, hub_vy = u * cos_steer + axle_vy * sin_steer, axle_vy * cos_steer - u * sin_steer
            scratch.tan_alpha = hub_vy / compute_slip_speed(hub_vx)
            coriolis_force = chassis.m * v * r

        # Tire forces in the wheel frame.
        drive_force, brake_force = inputs.drive * (1 / chassis.Rw), inputs.brake * (1 / chassis.Rw)
        rolling_resistance = self.compute_rolling_resistance()
        direction = self.resolve_dry_friction(
            sum_wheels(drive_force) + coriolis_force, sum_wheels(brake_force) + rolling_resistance
        )
        requested_fx = drive_force - direction * brake_force
        scratch.fx, scratch.fy = self.compute_tire_forces(tires, requested_fx, hub_vx, hub_vy)

        # Equations of motion in the body frame.
        Fx = scratch.fx * cos_steer - scratch.fy * sin_steer
        Fy = scratch.fx * sin_steer + scratch.fy * cos_steer
        net_force = sum_wheels(Fx) + (coriolis_force - direction * rolling_resistance)
        Mz = sum_wheels(parameters.wheel_x * Fy - chassis.wheel_y * Fx) + self.yaw_moment
        rate.vx = self.held_acceleration if self.is_speed_held() else net_force * (1 / chassis.m)
        self.ax = rate.vx - coriolis_force * (1 / chassis.m)
        self.ay = (sum_wheels(Fy) + self.side_force) * (1 / chassis.m)
        rate.vy = self.ay - u * r
        rate.yaw_rate = Mz * (1 / chassis.Izz)
        self.set_pose_rates()

    @inline
    def compute_tire_forces(
        self, tires: Tires, requested_fx: Quad, hub_vx: Quad, hub_vy: Quad
    ) -> tuple[Quad, Quad]:
        """Return fx and fy in the wheel frame, N. On the friction ellipse, `requested_fx` has priority."""
        parameters, static_tires = self.parameters, self.parameters.static_tires
        peak_fx = self.friction * static_tires.peak_fx + 1e-12
        rolling_direction = compute_rolling_direction(hub_vx)
        braking_force = -requested_fx * rolling_direction
        max_utilization = where(braking_force > 0.0, ABS_PEAK_FRACTION if parameters.abs_slip else 1.0, 1.0)
        utilization = clip(requested_fx / peak_fx, -max_utilization, max_utilization)
        tan_alpha = self.scratch.tan_alpha * (1.0 + parameters.cornering_error)
        if tires.model == LINEAR:
            return utilization * peak_fx, -static_tires.cornering_stiffness * tan_alpha

        pure_fy = static_tires.compute_cornering_force(tires, tan_alpha, self.friction, rolling_direction)
        fx, fy = utilization * peak_fx, pure_fy * sqrt(1.0 - utilization * utilization)
        if parameters.abs_slip:
            return fx, fy
        # A locked wheel slides: its force opposes its velocity, whatever its steering angle.
        force_per_speed = peak_fx / sqrt(hub_vx * hub_vx + hub_vy * hub_vy + 1e-12)
        is_locked = braking_force > peak_fx
        return where(is_locked, -force_per_speed * hub_vx, fx), where(
            is_locked, -force_per_speed * hub_vy, fy
        )

    def signals(self) -> dict[str, Any]:
        """Return the base signals, and each tire's forces and slip angle."""
        scratch = self.scratch
        return super().signals() | expand_wheel_signals(
            fx=scratch.fx, fy=scratch.fy, fz=self.chassis.static_load, slip_angle=np.arctan(scratch.tan_alpha)
        )
