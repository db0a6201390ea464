"""`WheeledCar`, the base class of the models with roll and wheel spin."""

from typing import Any

import numpy as np

from ...common.signals import expand_wheel_signals
from ..compiled import Quad, inline, maximum, minimum, quad, sqrt, sum_wheels
from ..components.wheels import Wheels
from ..tires.forces import Tires
from .car import Car, ImplicitState, Inputs, Parameters, Scratch

_SLIP_CHANGE_GAIN = 6.0  # a wheel that locks or spins up splits a step into at most 13 substeps


class WheeledParameters(Parameters):
    wheel_x: Quad  # ahead of the origin: a, a, −b, −b, m
    eigenvalue_times_speed: Quad  # each tire's contribution to the largest eigenvalue, times its speed, m/s²
    roll_eigenvalue: float  # upper bound for the roll mode, 1/s


class WheeledImplicitState(ImplicitState):
    wheel_speed: Quad  # rad/s


class WheeledScratch(Scratch):
    wheels: Wheels  # includes fx
    fy: Quad  # in the wheel frame, N
    fz: Quad


class WheeledCar(Car):
    """A model with roll and four spinning wheels. Its origin is on the roll axis under the sprung CG."""

    has_roll = True
    lateral_states = ("vy", "yaw_rate", "roll", "roll_rate")
    lateral_outputs = (*lateral_states, "sideslip", "ay", "ltr")

    parameters: WheeledParameters
    implicit_state: WheeledImplicitState
    scratch: WheeledScratch

    @inline
    def prepare_wheels(self, tires: Tires) -> None:
        """Compute `cg_offset` and the `WheeledParameters`. A subclass calls this from `prepare`."""
        chassis, parameters = self.chassis, self.parameters
        parameters.cg_offset = chassis.e / chassis.m
        parameters.wheel_x = quad(chassis.a, chassis.a, -chassis.b, -chassis.b)
        # The body rolls away from a lateral force, so the effective mass at the tires is less than m.
        lateral_mass = chassis.m - chassis.H**2 / chassis.Ixx
        roll_inertia = chassis.Ixx - chassis.H**2 / chassis.m
        Cx = tires.formula.compute_slip_stiffness(chassis.static_load)
        Cy = tires.formula.compute_cornering_stiffness(chassis.static_load)
        lateral = Cy * (1 / lateral_mass + parameters.wheel_x * parameters.wheel_x / chassis.Izz)
        longitudinal = Cx * (1 / chassis.m + chassis.wheel_y * chassis.wheel_y / chassis.Izz)
        parameters.eigenvalue_times_speed = maximum(lateral, longitudinal)
        roll_frequency = sqrt((chassis.kf + chassis.kr) / roll_inertia)
        parameters.roll_eigenvalue = roll_frequency + (chassis.df + chassis.dr) / roll_inertia

    @inline
    def estimate_tire_and_roll_eigenvalue(self, target: Inputs, dt: float) -> float:
        """Return the part of `estimate_max_eigenvalue` due to the tires, wheel spin and roll, 1/s."""
        chassis, parameters, inputs, wheels = self.chassis, self.parameters, self.inputs, self.scratch.wheels
        tire_eigenvalue = sum_wheels(parameters.eigenvalue_times_speed * wheels.inverse_slip_speed)
        body_eigenvalue = maximum(tire_eigenvalue, 2.0 * parameters.roll_eigenvalue)
        wheels.begin_step(chassis, self.implicit_state.wheel_speed, inputs.drive, inputs.brake)
        slip_change = wheels.estimate_slip_change(chassis, target.drive, target.brake, self.friction, dt)
        return maximum(body_eigenvalue, _SLIP_CHANGE_GAIN * slip_change / dt)

    @inline
    def get_wheel_speeds(self) -> Quad:
        """Return each wheel's angular speed, rad/s."""
        return self.implicit_state.wheel_speed

    @inline
    def get_wheel_loads(self) -> Quad:
        """Return each wheel's vertical load, N."""
        return self.scratch.fz

    @inline
    def compute_transmitted_torque(self) -> Quad:
        """Return the magnitude of the tire's torque plus that of the wheel's inertial torque, N m."""
        chassis = self.chassis
        return chassis.Rw * abs(self.scratch.wheels.fx) + chassis.Iw * abs(self.ax) / chassis.Rw

    @inline
    def process_inputs(self) -> None:
        """Update the ABS slip limit."""
        self.update_slip_limit()

    @inline
    def update_slip_limit(self) -> None:
        """Scale the ABS slip limit with the road friction, like the slip of the tire's peak force."""
        parameters = self.parameters
        abs_limit = minimum(parameters.abs_slip * self.friction, 1.0)
        self.scratch.wheels.slip_limit = abs_limit if parameters.abs_slip else quad(1.0, 1.0, 1.0, 1.0)

    def set_free_rolling(self) -> None:
        """Set the wheel speeds to zero slip."""
        self.process_inputs()
        self.update_hubs()
        self.implicit_state.wheel_speed = self.scratch.wheels.hub_vx / self.chassis.Rw

    def signals(self) -> dict[str, Any]:
        """Return the base signals, the roll motion, and each wheel's forces, speed and slips."""
        scratch, wheels = self.scratch, self.scratch.wheels
        return {
            **super().signals(),
            "roll": self.state.roll,
            "roll_rate": self.state.roll_rate,
            "ltr": self.ltr,
            **expand_wheel_signals(
                fx=wheels.fx,
                fy=scratch.fy,
                fz=scratch.fz,
                wheel_speed=self.implicit_state.wheel_speed,
                slip_angle=np.arctan(wheels.compute_tan_alpha()),
                slip_ratio=wheels.kappa,
            ),
        }
