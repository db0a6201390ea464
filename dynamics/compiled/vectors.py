"""3-D vectors as tuples (x, y, z) of floats, or of Quads for one vector per wheel."""

from typing import Any, TypeAlias

from .kernel import inline
from .quad import sum_wheels

Vector: TypeAlias = tuple[Any, Any, Any]


@inline
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def add_scaled(a: Vector, factor: Any, b: Vector) -> Vector:
    """Return a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def scale(factor: Any, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inline
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def sum_wheel_vectors(a: Vector) -> Vector:
    """Return the sum of the four wheels' vectors."""
    return sum_wheels(a[0]), sum_wheels(a[1]), sum_wheels(a[2])


@inline
def solve_3x3(row_x: Vector, row_y: Vector, row_z: Vector, rhs: Vector) -> Vector:
    """Return the solution of the linear system with these rows and right-hand side, by Cramer's rule."""
    cofactors = cross(row_y, row_z)
    inverse_determinant = 1.0 / dot(row_x, cofactors)
    numerator = add_scaled(scale(rhs[0], cofactors), rhs[1], cross(row_z, row_x))
    return scale(inverse_determinant, add_scaled(numerator, rhs[2], cross(row_x, row_y)))
