"""The 8-DOF model: longitudinal, lateral, yaw and roll motion, and four spinning wheels.

After Liu, Wang, Zheng and Wang (2015). The origin is the point of the roll axis under the sprung CG.
With ax = du/dt − v r, ay = dv/dt + u r, p = d(phi)/dt, and a prime for a time derivative:

    m ax − e r² + H (r' sin phi + 2 p r cos phi)                                                = Fx
    m ay + e r' − H (p' cos phi − (p² + r²) sin phi)                                            = Fy
    (Izz + J sin² phi) r' + e ay + H ax sin phi − Ixz (p' cos phi − p² sin phi) + J p r sin 2phi = Mz
    Ixx p' − Ixz r' cos phi − H ay cos phi − J r² sin(2 phi) / 2 = H g sin phi − (kf + kr) phi − (df + dr) p
"""

from typing import ClassVar

from ..compiled import Quad, cos, inline, minimum, sin, sum_wheels
from ..tires.forces import Tires, compute_rolling_direction
from ..vehicle.chassis import GRAVITY
from .car import Inputs
from .loads import compute_ltr, compute_wheel_loads
from .wheeled import WheeledCar, WheeledParameters, WheeledScratch


class EightDofParameters(WheeledParameters):
    small_roll: bool  # cos phi = 1, sin phi = 0 and Ixz = 0; gravity keeps H g phi
    no_roll_coupling: bool  # no p or p' in the first three equations
    no_unsprung_moment: bool  # e = 0
    no_roll_gravity: bool  # no H g phi; one simplification beyond the paper's simplest form


class EightDofScratch(WheeledScratch):
    cos_steer: Quad
    sin_steer: Quad
    origin_ax: float  # ax and ay of the equations, which set the wheel loads of the next evaluation
    origin_ay: float
    start_ax: float  # their values at the start of the previous substep
    start_ay: float
    previous_dt: float  # previous substep length, s; 0 after a discontinuity, which disables extrapolation


class EightDof(WheeledCar):
    """The 8-DOF model. Its `forms` are the paper's simplifications."""

    max_step = 0.02 / 3
    forms: ClassVar[dict[str, dict[str, bool]]] = {
        "full": {},
        "small_roll": {"small_roll": True},
        "no_roll_coupling": {"small_roll": True, "no_roll_coupling": True},
        "no_unsprung_moment": {"small_roll": True, "no_unsprung_moment": True},
        "simplest": {"small_roll": True, "no_roll_coupling": True, "no_unsprung_moment": True},
    }
    forms["no_roll_gravity"] = forms["simplest"] | {"no_roll_gravity": True}

    parameters: EightDofParameters
    scratch: EightDofScratch

    def prepare(self, tires: Tires) -> None:
        """Compute the wheel positions and the eigenvalue estimates."""
        self.prepare_wheels(tires)

    @inline
    def estimate_max_eigenvalue(self, target: Inputs, dt: float) -> float:
        """Return the largest eigenvalue of the tire, wheel-spin and roll dynamics, 1/s."""
        return self.estimate_tire_and_roll_eigenvalue(target, dt)

    @inline
    def process_inputs(self) -> None:
        """Update the sine and cosine of the wheel angles, and the ABS slip limit."""
        scratch, steer = self.scratch, self.inputs.wheel_steer
        scratch.cos_steer, scratch.sin_steer = cos(steer), sin(steer)
        self.update_slip_limit()

    @inline
    def update_hubs(self) -> None:
        """Compute the hub velocities in the body frame, and rotate them to the wheel frame."""
        state, scratch = self.state, self.scratch
        vx = state.vx - self.chassis.wheel_y * state.yaw_rate
        vy = state.vy + self.parameters.wheel_x * state.yaw_rate
        scratch.wheels.set_hub_velocity(
            vx * scratch.cos_steer + vy * scratch.sin_steer, vy * scratch.cos_steer - vx * scratch.sin_steer
        )

    @inline
    def begin_step(self, dt: float) -> None:
        """Store the wheels' start values, and extrapolate the accelerations to the end of the step."""
        scratch, inputs = self.scratch, self.inputs
        scratch.wheels.begin_step(self.chassis, self.implicit_state.wheel_speed, inputs.drive, inputs.brake)
        # The predictor needs the wheel loads at the end of the step, which depend on the accelerations there.
        ax, ay = scratch.origin_ax, scratch.origin_ay
        step_ratio = minimum(dt / scratch.previous_dt, 1.0) if scratch.previous_dt > 0.0 else 0.0
        scratch.origin_ax = ax + step_ratio * (ax - scratch.start_ax)
        scratch.origin_ay = ay + step_ratio * (ay - scratch.start_ay)
        scratch.start_ax, scratch.start_ay, scratch.previous_dt = ax, ay, dt

    @inline
    def discard_history(self) -> None:
        """Disable the extrapolation of the accelerations for one step."""
        self.scratch.previous_dt = 0.0

    @inline
    def solve_implicit_states(self, dt: float) -> None:
        """Advance the wheel speeds by `dt`."""
        wheels, inputs = self.scratch.wheels, self.inputs
        self.implicit_state.wheel_speed = wheels.solve_speeds(self.chassis, inputs.drive, inputs.brake, dt)

    def evaluate(self, tires: Tires) -> None:
        """Evaluate the wheel loads, the tire forces and the equations of motion."""
        chassis, parameters, state = self.chassis, self.parameters, self.state
        scratch, wheels = self.scratch, self.scratch.wheels

        # Loads and accelerations form an algebraic loop. Each evaluation is one fixed-point iteration.
        scratch.fz = compute_wheel_loads(
            chassis, scratch.origin_ax, scratch.origin_ay, state.roll, state.roll_rate
        )
        self.ltr = compute_ltr(scratch.fz)

        # Tire forces in the wheel frame.
        wheels.kappa = wheels.compute_slip_ratio(chassis, self.implicit_state.wheel_speed)
        tan_alpha = wheels.compute_tan_alpha() * (1.0 + parameters.cornering_error)
        wheels.fx, scratch.fy, wheels.fx_slope = tires.compute_forces(
            scratch.fz, wheels.kappa, tan_alpha, self.friction, compute_rolling_direction(wheels.hub_vx)
        )

        # Forces and yaw moment in the body frame.
        Fx = wheels.fx * scratch.cos_steer - scratch.fy * scratch.sin_steer
        Fy = wheels.fx * scratch.sin_steer + scratch.fy * scratch.cos_steer
        Mz = sum_wheels(parameters.wheel_x * Fy - chassis.wheel_y * Fx) + self.yaw_moment
        self.solve_body_equations(sum_wheels(Fx), sum_wheels(Fy) + self.side_force, Mz)
        self.set_pose_rates()

    @inline
    def solve_body_equations(self, Fx: float, Fy: float, Mz: float) -> None:
        """Solve the module docstring's four equations for ax, ay, r' and p', and set the rates."""
        chassis, parameters, scratch = self.chassis, self.parameters, self.scratch
        state, rate = self.state, self.rate
        m, H, J, r, phi = chassis.m, chassis.H, chassis.J, state.yaw_rate, state.roll

        # The form's simplifications.
        sin_phi, cos_phi, Ixz = (
            (0.0, 1.0, 0.0) if parameters.small_roll else (sin(phi), cos(phi), chassis.Ixz)
        )
        if parameters.no_roll_gravity:
            gravity_moment = 0.0
        else:
            gravity_moment = H * GRAVITY * (phi if parameters.small_roll else sin_phi)
        e = 0.0 if parameters.no_unsprung_moment else chassis.e
        coupling = 0.0 if parameters.no_roll_coupling else 1.0
        p = coupling * state.roll_rate

        # The right-hand sides, including every term without an acceleration. `side_force` acts at the CG.
        X = Fx + e * r**2 - 2 * H * p * r * cos_phi
        Y = Fy - H * (p**2 + r**2) * sin_phi
        N = (
            Mz
            + parameters.cg_offset * self.side_force
            - Ixz * p**2 * sin_phi
            - 2 * J * p * r * sin_phi * cos_phi
        )
        K = gravity_moment - (chassis.kf + chassis.kr) * phi - (chassis.df + chassis.dr) * state.roll_rate
        K += J * r**2 * sin_phi * cos_phi
        K -= self.side_force * chassis.h * cos_phi

        # The first two give ax = ax_0 + ax_per_yaw r' and ay = ay_0 + ay_per_yaw r' + ay_per_roll p'.
        if self.hold_speed:
            ax_0, ax_per_yaw = self.held_acceleration - state.vy * r, 0.0
        else:
            ax_0, ax_per_yaw = X / m, -H * sin_phi / m
        ay_0, ay_per_yaw, ay_per_roll = Y / m, -e / m, coupling * H * cos_phi / m

        # Substitution into the last two leaves M11 r' + M12 p' = N and M21 r' + M22 p' = K.
        M11 = chassis.Izz + J * sin_phi**2 + e * ay_per_yaw + H * sin_phi * ax_per_yaw
        M12 = e * ay_per_roll - coupling * Ixz * cos_phi
        M21 = -Ixz * cos_phi - H * cos_phi * ay_per_yaw
        M22 = chassis.Ixx - H * cos_phi * ay_per_roll
        N -= e * ay_0 + H * sin_phi * ax_0
        K += H * cos_phi * ay_0
        inverse_determinant = 1.0 / (M11 * M22 - M12 * M21)
        yaw_acceleration = (N * M22 - M12 * K) * inverse_determinant
        roll_acceleration = (M11 * K - M21 * N) * inverse_determinant

        scratch.origin_ax = ax_0 + ax_per_yaw * yaw_acceleration
        scratch.origin_ay = ay_0 + ay_per_yaw * yaw_acceleration + ay_per_roll * roll_acceleration
        rate.vx = self.held_acceleration if self.hold_speed else scratch.origin_ax + state.vy * r
        rate.vy = scratch.origin_ay - state.vx * r
        rate.yaw_rate = yaw_acceleration
        rate.roll = state.roll_rate
        rate.roll_rate = roll_acceleration
        constraint_force = m * ax_0 + H * sin_phi * yaw_acceleration - X if self.hold_speed else 0.0
        self.ax, self.ay = (Fx + constraint_force) / m, Fy / m
