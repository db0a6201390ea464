"""The 14-DOF model: a free body on four wheels that travel, spin and can leave the ground.

The origin is the 8-DOF model's, fixed in the body. Its velocity is in the level frame, and the angular rates
are the time derivatives of the Euler angles. The road is the plane z = 0: grade and bank rotate gravity.

This module assembles the model. The equations of motion are in `multibody`, the rotations in `attitude`, the
wheel geometry in `contact`, and the force laws in `dynamics.components`.
"""

from typing import Any, ClassVar

import numpy as np

from ...common.signals import expand_wheel_signals
from ..compiled import Quad, clip, inline, maximum, sum_wheels, where
from ..compiled.vectors import Vector, add, add_scaled, cross, dot, sum_wheel_vectors
from ..components.aerodynamics import Aerodynamics, build_aerodynamics
from ..components.powertrain import Driveline, build_driveline
from ..components.relaxation import advance_relaxed_slip, compute_relaxation_time
from ..components.suspension import Suspension, build_suspension
from ..tires.forces import Tires, compute_rolling_direction
from ..vehicle import Vehicle
from ..vehicle.chassis import GRAVITY
from .attitude import Attitude
from .car import Inputs, State
from .contact import Contact
from .loads import compute_ltr
from .multibody import Multibody
from .wheeled import WheeledCar, WheeledImplicitState, WheeledParameters, WheeledScratch

LIFT_HEIGHT = 0.05  # NHTSA's two-wheel-lift threshold, m; at most a sixth of the wheel radius is used
MAX_ROLL_ANGLE, MAX_PITCH_ANGLE = 1.5, 1.2  # rad, beyond which the vehicle has overturned
_MAX_CAMBER = 0.12  # rad; tires are seldom measured beyond it
_AXLE_WHEELS = {"front": (0, 1), "rear": (2, 3)}  # indices of the left and right wheel


class FourteenDofState(State):
    z: float  # above the static height, m
    vz: float
    pitch: float  # rad, positive nose down
    pitch_rate: float
    slide: Quad  # s of `multibody`: each wheel's displacement along its slide direction, m, positive in bump
    slide_rate: Quad


class FourteenDofParameters(WheeledParameters):
    # Like the 8-DOF model: no toe, camber, compliance, relaxation, aerodynamics or rolling resistance.
    no_extras: bool
    suspension: Suspension
    aerodynamics: Aerodynamics
    driveline: Driveline
    body: Multibody
    static_tire_deflection: Quad  # m
    hop_eigenvalue: float  # of wheel hop within the free travel, 1/s
    stop_hop_eigenvalue: float  # of wheel hop against a stop


class FourteenDofImplicitState(WheeledImplicitState):
    relaxed_slip: Quad  # tan(slip angle) after the relaxation lag


class FourteenDofScratch(WheeledScratch):
    attitude: Attitude
    contact: Contact
    steer: Quad  # including bump steer and compliance steer, rad
    camber: Quad  # rad, positive leaning to the right
    start_relaxed_slip: Quad  # at the start of the step
    start_hub_slip: Quad


class FourteenDof(WheeledCar):
    """The 14-DOF model: six body degrees of freedom, and the travel and spin of each wheel."""

    end_reason = "overturned"
    ignored_settings = frozenset()
    forms: ClassVar[dict[str, dict[str, bool]]] = {"full": {}, "no_extras": {"no_extras": True}}

    state: FourteenDofState
    rate: FourteenDofState
    parameters: FourteenDofParameters
    implicit_state: FourteenDofImplicitState
    scratch: FourteenDofScratch

    def load_parameters(self, vehicle: Vehicle) -> None:
        """Build the suspension, the driveline and the aerodynamics of `vehicle`."""
        parameters = self.parameters
        parameters.suspension = build_suspension(vehicle)
        parameters.driveline = build_driveline(vehicle)
        if parameters.no_extras:
            parameters.suspension.assign(steer_per_travel=0, steer_per_force=0, relaxation_length=0)
            self.chassis.rolling_resistance = 0
        else:
            parameters.aerodynamics = build_aerodynamics(vehicle)

    def prepare(self, tires: Tires) -> None:
        """Compute the multibody's mass properties and the eigenvalue estimates."""
        self.prepare_wheels(tires)
        parameters, body, suspension = self.parameters, self.parameters.body, self.parameters.suspension
        body.load_chassis(self.chassis)
        parameters.static_tire_deflection = body.static_load / suspension.tire_stiffness
        # Through the scrub, a tire's lateral force also damps the wheel's travel.
        Cy = tires.formula.compute_cornering_stiffness(body.static_load)
        parameters.eigenvalue_times_speed += Cy * body.slide_y * body.slide_y / body.wheel_mass
        stiffness = suspension.spring_rate + 2.0 * maximum(suspension.anti_roll_rate, 0.0)
        stiffness += suspension.tire_stiffness
        parameters.hop_eigenvalue = suspension.estimate_hop_eigenvalue(stiffness, body.wheel_mass)
        stiffness += suspension.stop_rate
        parameters.stop_hop_eigenvalue = suspension.estimate_hop_eigenvalue(stiffness, body.wheel_mass)

    @inline
    def estimate_max_eigenvalue(self, target: Inputs, dt: float) -> float:
        """Return the largest eigenvalue of the tire, wheel-spin, roll and wheel-hop dynamics, 1/s."""
        parameters, state = self.parameters, self.state
        is_on_stop = parameters.suspension.is_on_stop(state.slide + dt * state.slide_rate)
        return maximum(
            self.estimate_tire_and_roll_eigenvalue(target, dt),
            parameters.stop_hop_eigenvalue if is_on_stop else parameters.hop_eigenvalue,
        )

    # Kinematics.

    @inline
    def compute_body_velocities(self) -> tuple[Vector, Vector]:
        """Return the sprung CG's velocity, m/s, and the angular velocity, rad/s, in the body frame."""
        state, attitude = self.state, self.scratch.attitude
        omega = attitude.compute_angular_velocity(state.roll_rate, state.pitch_rate, state.yaw_rate)
        origin_velocity = attitude.rotate_to_body((state.vx, state.vy, state.vz))
        return add(origin_velocity, cross(omega, (0.0, 0.0, self.chassis.h))), omega

    @inline
    def compute_cg_height(self) -> float:
        """Return the sprung CG's height above the road, m."""
        chassis, attitude = self.chassis, self.scratch.attitude
        return chassis.hs + self.state.z + chassis.h * (attitude.compute_road_normal()[2] - 1.0)

    def update_hubs(self) -> None:
        """Update the attitude, the contact points, the steer and camber angles, and the slip velocities."""
        chassis, state, scratch = self.chassis, self.state, self.scratch
        suspension, body = self.parameters.suspension, self.parameters.body
        attitude, contact = scratch.attitude, scratch.contact
        attitude.set_angles(state.roll, state.pitch, state.yaw)
        normal = attitude.compute_road_normal()
        velocity, omega = self.compute_body_velocities()

        hub = add(body.compute_wheel_position(state.slide), (0.0, 0.0, chassis.Rw - chassis.hu))
        contact.update_position(hub, chassis.Rw, normal, self.compute_cg_height())
        rigid_velocity = add(velocity, cross(omega, contact.get_position()))
        contact_velocity = add_scaled(rigid_velocity, state.slide_rate, body.get_slide_direction())
        contact.vertical_velocity = dot(normal, contact_velocity)

        # Compliance steer uses the previous evaluation's lateral force, which is an algebraic loop.
        travel = state.slide * body.slide_z
        scratch.steer = (
            self.inputs.wheel_steer
            + suspension.steer_per_travel * travel
            + suspension.steer_per_force * scratch.fy
        )
        inclination = contact.update_heading(scratch.steer, normal)
        camber = clip(inclination + suspension.camber_per_travel * travel, -_MAX_CAMBER, _MAX_CAMBER)
        scratch.camber = camber * (1.0 - self.parameters.no_extras)

        heading = contact.get_heading()
        scratch.wheels.set_hub_velocity(
            dot(heading, contact_velocity), dot(cross(normal, heading), contact_velocity)
        )

    # Wheel spin and tire relaxation.

    @inline
    def compute_gear_factor(self) -> float:
        """Return the available drive torque as a fraction of that in first gear."""
        return self.parameters.driveline.compute_gear_factor(self.implicit_state.wheel_speed)

    @inline
    def compute_resisting_torque(self) -> Quad:
        """Return the brake torque plus the rolling resistance, which is also dry friction, N m."""
        return self.inputs.brake + self.chassis.rolling_resistance * self.chassis.Rw * self.scratch.fz

    @inline
    def begin_step(self, dt: float) -> None:
        """Store the start values of the wheel spin and of the tire relaxation."""
        implicit_state, scratch, wheels = self.implicit_state, self.scratch, self.scratch.wheels
        wheels.begin_step(
            self.chassis, implicit_state.wheel_speed, self.inputs.drive, self.compute_resisting_torque()
        )
        scratch.start_relaxed_slip = implicit_state.relaxed_slip
        scratch.start_hub_slip = wheels.compute_tan_alpha()

    @inline
    def solve_implicit_states(self, dt: float) -> None:
        """Advance the wheel speeds, including the differentials, and the tire relaxation by `dt`."""
        chassis, driveline, suspension = self.chassis, self.parameters.driveline, self.parameters.suspension
        implicit_state, scratch, wheels = self.implicit_state, self.scratch, self.scratch.wheels
        drive = self.inputs.drive
        implicit_state.wheel_speed = wheels.solve_speeds(chassis, drive, self.compute_resisting_torque(), dt)
        if sum_wheels(driveline.locking_ratio) > 0.0:
            sensitivity = wheels.compute_speed_torque_sensitivity(chassis, dt)
            locking_torque = driveline.compute_locking_torque(drive, implicit_state.wheel_speed, sensitivity)
            implicit_state.wheel_speed += sensitivity * locking_torque

        tau = compute_relaxation_time(suspension.relaxation_length, wheels.inverse_slip_speed)
        implicit_state.relaxed_slip = advance_relaxed_slip(
            scratch.start_relaxed_slip, scratch.start_hub_slip, wheels.compute_tan_alpha(), tau, dt
        )

    # Forces and accelerations.

    def evaluate(self, tires: Tires) -> None:
        """Evaluate the road, external and suspension forces, and the equations of motion."""
        state, inputs, attitude = self.state, self.inputs, self.scratch.attitude
        suspension, body = self.parameters.suspension, self.parameters.body
        velocity, omega = self.compute_body_velocities()
        road_force = self.evaluate_tires(tires)
        gravity = attitude.compute_gravity(inputs.grade, inputs.bank)
        force, moment = self.evaluate_external_loads(velocity, sum_wheel_vectors(road_force), gravity)

        dz, contact = body.slide_z, self.scratch.contact.get_position()
        preload = body.static_load - GRAVITY * body.wheel_mass
        suspension_force = dz * (preload + suspension.compute_force(state.slide * dz, state.slide_rate * dz))
        A, alpha, self.rate.slide_rate = body.solve_accelerations(
            omega, state.slide, state.slide_rate, contact, road_force, suspension_force, force, moment
        )
        origin = (0.0, 0.0, -self.chassis.h)
        origin_acceleration = add(A, add(cross(alpha, origin), cross(omega, cross(omega, origin))))
        self.set_body_rates(add(attitude.rotate_to_level(origin_acceleration), gravity), alpha)

    @inline
    def evaluate_tires(self, tires: Tires) -> Vector:
        """Set the tire forces and `ltr`, and return the road's force on each wheel in the body frame, N."""
        parameters, suspension = self.parameters, self.parameters.suspension
        implicit_state, scratch = self.implicit_state, self.scratch
        wheels, contact = scratch.wheels, scratch.contact
        normal = scratch.attitude.compute_road_normal()

        # A tire is a vertical spring and damper that cannot pull on the road.
        spring_force = parameters.body.static_load - suspension.tire_stiffness * contact.height
        fz = maximum(spring_force - suspension.tire_damping * contact.vertical_velocity, 0.0)
        scratch.fz = where(spring_force > 0.0, fz, 0.0)
        self.ltr = compute_ltr(scratch.fz + 1e-30)  # 0 when airborne

        if suspension.relaxation_length == 0.0:
            implicit_state.relaxed_slip = wheels.compute_tan_alpha()
        wheels.kappa = wheels.compute_slip_ratio(self.chassis, implicit_state.wheel_speed)
        tan_alpha = implicit_state.relaxed_slip * (1.0 + parameters.cornering_error)
        rolling_direction = compute_rolling_direction(wheels.hub_vx)
        wheels.fx, scratch.fy, wheels.fx_slope = tires.compute_forces(
            scratch.fz, wheels.kappa, tan_alpha, self.friction, rolling_direction, scratch.camber
        )
        return contact.rotate_to_body(wheels.fx, scratch.fy, scratch.fz, normal)

    @inline
    def evaluate_external_loads(
        self, velocity: Vector, road_force: Vector, gravity: Vector
    ) -> tuple[Vector, Vector]:
        """Set `ax` and `ay`, and return the force and moment of aerodynamics, gusts and `hold_speed`."""
        chassis, state, attitude = self.chassis, self.state, self.scratch.attitude
        air_force, air_moment = self.parameters.aerodynamics.compute_loads(chassis, velocity[0], velocity[1])
        Fx, Fy, _ = add_scaled(attitude.rotate_to_level(add(road_force, air_force)), chassis.m, gravity)
        # The force that holds the speed acts at ground level, like a tire force.
        constraint_force = 0.0
        if self.hold_speed:
            constraint_force = chassis.m * (self.held_acceleration - state.vy * state.yaw_rate) - Fx
        self.ax, self.ay = (Fx + constraint_force) / chassis.m, (Fy + self.side_force) / chassis.m
        force = add(air_force, attitude.rotate_to_body((constraint_force, self.side_force, 0.0)))
        level_moment = (0.0, -constraint_force * self.compute_cg_height(), self.yaw_moment)
        return force, add(air_moment, attitude.rotate_to_body(level_moment))

    @inline
    def set_body_rates(self, acceleration: Vector, alpha: Vector) -> None:
        """Set `rate` from the origin's `acceleration` in the level frame and `alpha` in the body frame."""
        state, rate, attitude = self.state, self.rate, self.scratch.attitude
        ax, ay, az = acceleration
        rate.vx = self.held_acceleration if self.hold_speed else ax + state.vy * state.yaw_rate
        rate.vy, rate.vz = ay - state.vx * state.yaw_rate, az
        rate.roll_rate, rate.pitch_rate, rate.yaw_rate = attitude.compute_euler_accelerations(
            alpha, state.roll_rate, state.pitch_rate, state.yaw_rate
        )
        rate.z, rate.roll, rate.pitch, rate.slide = (
            state.vz,
            state.roll_rate,
            state.pitch_rate,
            state.slide_rate,
        )
        self.set_pose_rates()

    # Outputs.

    @inline
    def compute_wheel_lift(self) -> Quad:
        """Return each tire's height above the road, m."""
        return maximum(self.scratch.contact.height - self.parameters.static_tire_deflection, 0.0)

    @inline
    def has_two_wheel_lift(self) -> bool:
        """Return whether both wheels of one side have reached `LIFT_HEIGHT`."""
        lift = self.compute_wheel_lift()
        left, right = min(lift[0], lift[2]), min(lift[1], lift[3])
        return max(left, right) >= min(LIFT_HEIGHT, self.chassis.Rw / 6)

    @inline
    def is_out_of_range(self) -> bool:
        """Return whether the vehicle has overturned."""
        return abs(self.state.roll) >= MAX_ROLL_ANGLE or abs(self.state.pitch) >= MAX_PITCH_ANGLE

    def signals(self) -> dict[str, Any]:
        """Return the 8-DOF model's signals, heave and pitch, and each wheel's angles, travel and lift."""
        state, dz = self.state, self.parameters.body.slide_z
        body_signals = {"z": state.z, "vz": state.vz, "pitch": state.pitch, "pitch_rate": state.pitch_rate}
        wheel_signals = expand_wheel_signals(
            steer=self.scratch.steer,
            camber=self.scratch.camber,
            travel=state.slide * dz,
            travel_rate=state.slide_rate * dz,
            lift=self.compute_wheel_lift(),
        )
        return super().signals() | body_signals | wheel_signals

    # Linearization. In lateral motion an axle's wheels have opposite slides and equal slips.

    def list_linear_states(self) -> list[str]:
        """Return the lateral states, and each axle's slide, slide rate and relaxed slip."""
        fields = ["slide", "slide_rate"]
        if self.parameters.suspension.relaxation_length:
            fields.append("slip")
        return [*self.lateral_states, *(f"{axle}_{field}" for field in fields for axle in _AXLE_WHEELS)]

    def perturb_state(self, name: str, value: float) -> None:
        """Set the linear state `name` to `value`, which for an axle is the right wheel's value."""
        if name in self.lateral_states:
            return super().perturb_state(name, value)
        axle, _, field = name.partition("_")
        left, right = _AXLE_WHEELS[axle]
        values = np.zeros(4)
        if field == "slip":
            values[left], values[right] = value, value
            self.implicit_state.relaxed_slip = values
        else:
            values[left], values[right] = -value, value
            setattr(self.state, field, values)

    def get_state_rate(self, name: str) -> float:
        """Return the time derivative of the linear state `name`."""
        if name in self.lateral_states:
            return super().get_state_rate(name)
        axle, _, field = name.partition("_")
        left, right = _AXLE_WHEELS[axle]
        if field == "slip":
            wheels, suspension = self.scratch.wheels, self.parameters.suspension
            tau = compute_relaxation_time(suspension.relaxation_length, wheels.inverse_slip_speed)
            rates = (wheels.compute_tan_alpha() - self.implicit_state.relaxed_slip) / tau
            return (rates[right] + rates[left]) / 2
        rates = getattr(self.rate, field)
        return (rates[right] - rates[left]) / 2
