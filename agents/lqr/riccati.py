"""Zero-order-hold discretization, and the discrete-time LQR gain."""

import numpy as np

from ...common.arrays import FloatArray


def discretize(A: FloatArray, B: FloatArray, dt: float) -> tuple[FloatArray, FloatArray]:
    """Return the discrete A and B of dx/dt = A x + B u, with u held constant over `dt`."""
    from scipy.linalg import expm

    state_count, input_count = B.shape
    augmented = np.block([[A, B], [np.zeros((input_count, state_count + input_count))]])
    discrete_A, discrete_B = np.hsplit(expm(augmented * dt)[:state_count], [state_count])
    return discrete_A, discrete_B


def solve_discrete_lqr(
    A: FloatArray, B: FloatArray, Q: FloatArray, R: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return K and P. u = −K x minimizes the sum of x' Q x + u' R u, and P solves the Riccati equation."""
    from scipy.linalg import solve_discrete_are

    P = solve_discrete_are(A, B, Q, R)
    return np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A), P
