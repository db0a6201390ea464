"""A second implementation of the 8-DOF model, as a reference for the package's.

It takes its parameters from a `Vehicle`, and uses none of the package's equations or solvers. It uses NumPy's
elementary functions, a general linear solver, loads iterated to convergence, and SciPy's stiff integrator.
"""

import numpy as np
from scipy.integrate import solve_ivp

G = 9.81


def evaluate_magic_formula(tire, fz, kappa, tan_alpha, friction):
    """Return fx and fy, N, of a symmetric tire. The built-in tires are symmetric."""
    kappa, tan_alpha, dfz = kappa / friction, tan_alpha / friction, fz / tire.FNOMIN - 1

    def compute_shape_angle(B, C, E, x):
        return C * np.arctan(B * x - E * (B * x - np.arctan(B * x)))

    Dx, Dy = (tire.PDX1 + tire.PDX2 * dfz) * fz + 1e-9, (tire.PDY1 + tire.PDY2 * dfz) * fz + 1e-9
    Kx = fz * (tire.PKX1 + tire.PKX2 * dfz) * np.exp(tire.PKX3 * dfz)
    Ky = tire.LKY * tire.PKY1 * tire.FNOMIN * np.sin(2 * np.arctan(fz / (tire.PKY2 * tire.FNOMIN)))
    Ex, Ey = tire.PEX1 + tire.PEX2 * dfz + tire.PEX3 * dfz**2, tire.PEY1 + tire.PEY2 * dfz
    fx = Dx * np.sin(compute_shape_angle(Kx / (tire.PCX1 * Dx), tire.PCX1, Ex, kappa))
    fy = Dy * np.sin(compute_shape_angle(Ky / (tire.PCY1 * Dy), tire.PCY1, Ey, tan_alpha))

    # The weighting functions of combined slip.
    Bx = tire.RBX1 * np.cos(np.arctan(tire.RBX2 * kappa))
    By = tire.RBY1 * np.cos(np.arctan(tire.RBY2 * tan_alpha))
    gx = np.cos(compute_shape_angle(Bx, tire.RCX1, tire.REX1 + tire.REX2 * dfz, tan_alpha))
    gy = np.cos(compute_shape_angle(By, tire.RCY1, tire.REY1 + tire.REY2 * dfz, kappa))
    return friction * fx * np.maximum(gx, 0), friction * fy * np.maximum(gy, 0)


class EightDof:
    """States: u, v, r, roll, roll rate and four wheel speeds. Invalid if a wheel lifts, locks or stops."""

    def __init__(self, vehicle, friction, steer, torque):
        self.vehicle, self.friction, self.steer, self.torque = vehicle, friction, steer, torque
        self.accelerations = np.zeros(4)

    def evaluate(self, t, state):
        """Return the state derivative and the signals."""
        vehicle = self.vehicle
        a = vehicle.sprung_cg_to_front_axle
        b = vehicle.sprung_cg_to_rear_axle
        h = vehicle.sprung_cg_above_roll_axis
        ms, mu = vehicle.sprung_mass, np.repeat([vehicle.front_unsprung_mass, vehicle.rear_unsprung_mass], 2)
        m, L, H, e = vehicle.mass, a + b, ms * h, a * mu[0] - b * mu[2]
        J = H * h + vehicle.pitch_minus_yaw_inertia
        Ixz = vehicle.roll_yaw_inertia
        hu = vehicle.unsprung_cg_height
        track = np.repeat([vehicle.front_track, vehicle.rear_track], 2)
        roll_center = np.repeat([vehicle.front_roll_center_height, vehicle.rear_roll_center_height], 2)
        k = np.repeat([vehicle.front_roll_stiffness, vehicle.rear_roll_stiffness], 2)
        d = np.repeat([vehicle.front_roll_damping, vehicle.rear_roll_damping], 2)
        hs = h + roll_center[0] + (roll_center[2] - roll_center[0]) * a / L
        right_sign, rear_sign = np.array([-1, 1, -1, 1]), np.array([-1, -1, 1, 1])
        x = np.array([a, a, -b, -b])
        y = -right_sign * track / 2
        axle_sprung_mass = ms * np.array([b, b, a, a]) / L

        u, v, r, phi, p = state[:5]
        tan_steer = np.tan(self.steer(t))
        delta = np.arctan(L * tan_steer / (L - y * tan_steer)) * (rear_sign < 0)
        hub_velocity = (u - y * r + 1j * (v + x * r)) * np.exp(-1j * delta)
        kappa = (state[5:] * vehicle.wheel_radius - hub_velocity.real) / abs(hub_velocity.real)
        tan_alpha = hub_velocity.imag / abs(hub_velocity.real)
        sin_phi, cos_phi = np.sin(phi), np.cos(phi)
        mass_matrix = [
            [m, 0, H * sin_phi, 0],
            [0, m, e, -H * cos_phi],
            [H * sin_phi, e, vehicle.yaw_inertia + J * sin_phi * sin_phi, -Ixz * cos_phi],
            [0, -H * cos_phi, -Ixz * cos_phi, vehicle.roll_inertia],
        ]
        for _ in range(50):
            ax, ay = self.accelerations[:2]
            fz = (axle_sprung_mass + mu) * G / 2 + rear_sign * (ms * hs + (m - ms) * hu) * ax / (2 * L)
            fz += right_sign * (k * phi + d * p + (axle_sprung_mass * roll_center + mu * hu) * ay) / track
            fx, fy = np.hstack(
                [
                    evaluate_magic_formula(tire, fz[i], kappa[i], tan_alpha[i], self.friction)
                    for tire, i in [(vehicle.tire.front, slice(2)), (vehicle.tire.rear, slice(2, 4))]
                ]
            )
            force = (fx + 1j * fy) * np.exp(1j * delta)
            Fx, Fy, Mz = force.real.sum(), force.imag.sum(), (x * force.imag - y * force.real).sum()
            suspension_moment = (k[0] + k[2]) * phi + (d[0] + d[2]) * p
            rhs = [
                Fx + e * r * r - 2 * H * p * r * cos_phi,
                Fy - H * (p * p + r * r) * sin_phi,
                Mz - Ixz * p * p * sin_phi - J * p * r * np.sin(2 * phi),
                J * r * r * np.sin(2 * phi) / 2 + H * G * sin_phi - suspension_moment,
            ]
            self.accelerations = np.linalg.solve(mass_matrix, rhs)
            if abs(self.accelerations[:2] - [ax, ay]).max() < 1e-9:
                break
        ax, ay, r_dot, p_dot = self.accelerations
        wheel_acceleration = (self.torque(t) - vehicle.wheel_radius * fx) / vehicle.wheel_inertia
        signals = {"ay": force.imag.sum() / m, "yaw_rate": r, "roll": phi, "vx": u}
        signals |= dict(zip(["fz_fl", "fz_fr", "fz_rl", "fz_rr"], fz, strict=True))
        return np.array([ax + v * r, ay - u * r, r_dot, p, p_dot, *wheel_acceleration]), signals

    def compute_derivative(self, t, state):
        return self.evaluate(t, state)[0]

    def make_initial_state(self, speed):
        return np.array([speed, 0, 0, 0, 0] + [speed / self.vehicle.wheel_radius] * 4)

    def solve_radau(self, speed, times):
        """Return the signals at `times`, from an adaptive stiff solver."""
        options = {"method": "Radau", "t_eval": times, "rtol": 1e-6, "atol": 1e-7, "max_step": 0.05}
        solution = solve_ivp(
            self.compute_derivative, (0, times[-1]), self.make_initial_state(speed), **options
        )
        return self.compute_signals(times, solution.y.T)

    def solve_runge_kutta(self, speed, times):
        """Return the signals at `times`, from the classic Runge-Kutta method with one step per interval."""
        states = [self.make_initial_state(speed)]
        for t, h in zip(times, np.diff(times), strict=False):
            y = states[-1]
            k1 = self.compute_derivative(t, y)
            k2 = self.compute_derivative(t + h / 2, y + h / 2 * k1)
            k3 = self.compute_derivative(t + h / 2, y + h / 2 * k2)
            states.append(y + h / 6 * (k1 + 2 * k2 + 2 * k3 + self.compute_derivative(t + h, y + h * k3)))
        return self.compute_signals(times, states)

    def compute_signals(self, times, states):
        rows = [self.evaluate(t, state)[1] for t, state in zip(times, states, strict=True)]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}
