"""A second derivation of the 14-DOF model's `no_extras` form, by Kane's method in the road frame.

It takes its parameters from a `Vehicle`, and its spring, damper, anti-roll, stop and vertical tire rates from
the package's `build_suspension`, so it does not check those. It uses none of the package's other equations.
"""

import numpy as np
import pandas as pd
from chassis_gym.dynamics.components.suspension import build_suspension
from reference import G, evaluate_magic_formula
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

WHEELS = ("fl", "fr", "rl", "rr")
UP = np.array([0.0, 0.0, 1.0])


class FourteenDof:
    """States: CG position, quaternion, four slides, ten generalized speeds and four wheel speeds."""

    def __init__(self, vehicle, friction=1.0, steer=None, torque=None):
        self.vehicle, self.friction, self.steer, self.torque = vehicle, friction, steer, torque
        a = vehicle.sprung_cg_to_front_axle
        b = vehicle.sprung_cg_to_rear_axle
        self.h = vehicle.sprung_cg_above_roll_axis
        hf, hr = vehicle.front_roll_center_height, vehicle.rear_roll_center_height
        self.hs = self.h + (hf * b + hr * a) / (a + b)
        self.m = np.repeat([vehicle.front_unsprung_mass, vehicle.rear_unsprung_mass], 2) / 2
        y = np.repeat([vehicle.front_track, vehicle.rear_track], 2) * [0.5, -0.5, 0.5, -0.5]
        self.static_position = np.stack(
            [[a, a, -b, -b], y, np.full(4, vehicle.unsprung_cg_height - self.hs)], axis=1
        )
        slide_direction = np.stack([np.zeros(4), np.repeat([hf, hr], 2) / y, np.ones(4)], axis=1)
        self.slide_direction = slide_direction / np.linalg.norm(slide_direction, axis=1, keepdims=True)
        self.preload = vehicle.sprung_mass * G * np.array([b, b, a, a]) / (2 * (a + b))
        Izz = vehicle.yaw_inertia - (self.m * (self.static_position[:, :2] ** 2).sum(axis=1)).sum()
        Ixx = vehicle.roll_inertia - vehicle.sprung_mass * self.h**2
        self.inertia = np.diag([Ixx, Izz + vehicle.pitch_minus_yaw_inertia, Izz])
        self.inertia[0, 2] = self.inertia[2, 0] = -vehicle.roll_yaw_inertia
        self.suspension = build_suspension(vehicle)
        self.cg_offset = (self.m * self.static_position[:, 0]).sum() / vehicle.mass

    def compute_lowest_points(self, rotation, slide):
        """Return each wheel's lowest point relative to the CG, in the road frame."""
        hubs = (
            self.static_position
            + slide[..., None] * self.slide_direction
            + (self.vehicle.wheel_radius - self.vehicle.unsprung_cg_height) * UP
        )
        down = -rotation[..., 2, :] * [1, 0, 1]
        down /= np.linalg.norm(down, axis=-1, keepdims=True)
        return (hubs + self.vehicle.wheel_radius * down[..., None, :]) @ np.swapaxes(rotation, -1, -2)

    def compute_stop_deflection(self, travel):
        return travel - np.clip(travel, -self.suspension.rebound_travel, self.suspension.bump_travel)

    def evaluate(self, t, state):
        """Return the state derivative and the signals."""
        vehicle, suspension = self.vehicle, self.suspension
        position, quaternion, slide, v, omega, slide_rate, wheel_speed = np.split(
            state, [3, 7, 11, 14, 17, 21]
        )
        rotation = Rotation.from_quat(quaternion).as_matrix()
        r = (self.static_position + slide[:, None] * self.slide_direction) @ rotation.T
        slide_direction = self.slide_direction @ rotation.T

        def compute_jacobians(points):
            rotational = np.cross(np.eye(3)[None], points[:, None]).transpose(0, 2, 1)
            return np.concatenate(
                [np.tile(np.eye(3), (4, 1, 1)), rotational, slide_direction[:, :, None] * np.eye(4)[:, None]],
                axis=2,
            )

        lowest_points = self.compute_lowest_points(rotation, slide)
        height = position[2] + lowest_points[:, 2]
        contact_jacobians = compute_jacobians(lowest_points - height[:, None] * UP)
        wheel_jacobians = compute_jacobians(r)
        contact_velocity = contact_jacobians @ state[11:21]
        tire_spring_force = self.preload + G * self.m - suspension.tire_stiffness * height
        tire_force = tire_spring_force - suspension.tire_damping * contact_velocity[:, 2]
        fz = np.where(tire_spring_force > 0, np.maximum(tire_force, 0), 0)
        tan_steer = np.tan(self.steer(t))
        L, y = vehicle.wheelbase, self.static_position[:, 1]
        delta = np.arctan(L * tan_steer / (L - y * tan_steer)) * [1, 1, 0, 0]
        heading = np.cross(np.stack([-np.sin(delta), np.cos(delta), 0 * delta], axis=1) @ rotation.T, UP)
        heading /= np.linalg.norm(heading, axis=1, keepdims=True)
        lateral_axis = np.cross(UP, heading)
        vx, vy = (heading * contact_velocity).sum(axis=1), (lateral_axis * contact_velocity).sum(axis=1)
        kappa = (wheel_speed * vehicle.wheel_radius - vx) / abs(vx)
        axles = [(vehicle.tire.front, slice(2)), (vehicle.tire.rear, slice(2, 4))]
        fx, fy = np.hstack(
            [
                evaluate_magic_formula(tire, fz[i], kappa[i], (vy / abs(vx))[i], self.friction)
                for tire, i in axles
            ]
        )
        force = fx[:, None] * heading + fy[:, None] * lateral_axis + fz[:, None] * UP

        inertia, travel = rotation @ self.inertia @ rotation.T, slide * self.slide_direction[:, 2]
        suspension_force = (
            self.preload
            + suspension.spring_rate * travel
            + suspension.anti_roll_rate * (travel - travel[[1, 0, 3, 2]])
            + suspension.stop_rate * self.compute_stop_deflection(travel)
        )
        suspension_force += suspension.damper_rate * slide_rate * self.slide_direction[:, 2]
        mass_matrix = np.einsum("w,wij,wik->jk", self.m, wheel_jacobians, wheel_jacobians)
        mass_matrix[:3, :3] += vehicle.sprung_mass * np.eye(3)
        mass_matrix[3:6, 3:6] += inertia
        bias = np.cross(omega, np.cross(omega, r) + 2 * slide_direction * slide_rate[:, None]) + G * UP
        rhs = np.einsum("wij,wi->j", contact_jacobians, force)
        rhs -= np.einsum("w,wij,wi->j", self.m, wheel_jacobians, bias)
        rhs -= np.concatenate(
            [
                vehicle.sprung_mass * G * UP,
                np.cross(omega, inertia @ omega),
                suspension_force * self.slide_direction[:, 2],
            ]
        )
        quaternion_rate = 0.5 * np.append(
            quaternion[3] * omega + np.cross(omega, quaternion[:3]), -omega @ quaternion[:3]
        )
        wheel_acceleration = (self.torque(t) - vehicle.wheel_radius * fx) / vehicle.wheel_inertia

        yaw, pitch, roll = Rotation.from_quat(quaternion).as_euler("ZYX")
        signals = {"ay": force.sum(axis=0) @ [-np.sin(yaw), np.cos(yaw), 0] / vehicle.mass, "roll": roll}
        signals["yaw_rate"] = omega[2] + np.tan(pitch) * (omega[:2] @ [np.cos(yaw), np.sin(yaw)])
        signals |= {f"fz_{wheel}": load for wheel, load in zip(WHEELS, fz, strict=True)}
        accelerations = np.linalg.solve(mass_matrix, rhs)
        return np.concatenate([v, quaternion_rate, slide_rate, accelerations, wheel_acceleration]), signals

    def solve_radau(self, speed, times):
        """Return the signals at `times`, from an adaptive stiff solver."""
        initial_state = np.array(
            [0, 0, self.hs, 0, 0, 0, 1, 0, 0, 0, 0, speed, *[0] * 9, *[speed / self.vehicle.wheel_radius] * 4]
        )
        options = {"method": "Radau", "t_eval": times, "rtol": 1e-5, "atol": 1e-6, "max_step": 0.05}
        states = solve_ivp(lambda t, y: self.evaluate(t, y)[0], (0, times[-1]), initial_state, **options).y.T
        rows = [self.evaluate(t, state)[1] for t, state in zip(times, states, strict=True)]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def compute_invariants(self, run):
        """Return the energy, the momentum and the angular momentum about the vehicle's CG along `run`."""
        vehicle, suspension = self.vehicle, self.suspension

        def get_columns(*names):
            return run[list(names)].to_numpy()

        def get_wheel_values(name):
            return get_columns(*(f"{name}_{wheel}" for wheel in WHEELS))

        rotation = Rotation.from_euler("ZYX", get_columns("yaw", "pitch", "roll")).as_matrix()
        yaw_rotation = Rotation.from_euler("Z", get_columns("yaw")).as_matrix()
        omega = (
            rotation[:, :, 0] * get_columns("roll_rate")
            + yaw_rotation[:, :, 1] * get_columns("pitch_rate")
            + UP * get_columns("yaw_rate")
        )
        origin_velocity = get_columns("vx", "vy", "vz") - self.cg_offset * get_columns("yaw_rate") * [0, 1, 0]
        v = np.einsum("nij,nj->ni", yaw_rotation, origin_velocity) + np.cross(
            omega, self.h * rotation[:, :, 2]
        )
        z = self.hs - self.h + run.z.to_numpy() + self.h * rotation[:, 2, 2]
        travel, to_road = get_wheel_values("travel"), np.swapaxes(rotation, 1, 2)
        slide = travel / self.slide_direction[:, 2]
        slide_rate = get_wheel_values("travel_rate") / self.slide_direction[:, 2]
        r = (self.static_position + slide[..., None] * self.slide_direction) @ to_road
        wheel_v = (
            v[:, None]
            + np.cross(omega[:, None], r)
            + slide_rate[..., None] * (self.slide_direction @ to_road)
        )
        body_angular_momentum = np.einsum("nij,nj->ni", rotation @ self.inertia @ to_road, omega)

        twice_kinetic_energy = (
            vehicle.sprung_mass * (v**2).sum(axis=1)
            + (omega * body_angular_momentum).sum(axis=1)
            + (wheel_v**2).sum(axis=2) @ self.m
        )
        twice_kinetic_energy += vehicle.wheel_inertia * (get_wheel_values("wheel_speed") ** 2).sum(axis=1)
        load = self.preload + G * self.m
        height = z[:, None] + self.compute_lowest_points(rotation, slide)[..., 2]
        tire_spring_force = np.maximum(load - suspension.tire_stiffness * height, 0)
        twice_spring_energy = (
            suspension.spring_rate * travel**2
            + suspension.anti_roll_rate * (travel - travel[:, [1, 0, 3, 2]]) ** 2 / 2
            + suspension.stop_rate * self.compute_stop_deflection(travel) ** 2
        )
        elastic_energy = (
            self.preload * travel
            + twice_spring_energy / 2
            + (tire_spring_force**2 - load**2) / (2 * suspension.tire_stiffness)
        ).sum(axis=1)
        gravitational_energy = G * (
            vehicle.mass * (z - self.hs) + (r[..., 2] - self.static_position[:, 2]) @ self.m
        )
        momentum = vehicle.sprung_mass * v + self.m @ wheel_v
        angular_momentum = (
            body_angular_momentum
            + self.m @ np.cross(r, wheel_v)
            - np.cross(self.m @ r / vehicle.mass, momentum)
        )
        energy = twice_kinetic_energy / 2 + elastic_energy + gravitational_energy
        return pd.Series(energy, run.index), momentum, angular_momentum
