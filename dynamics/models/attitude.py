"""Rotations between the level frame, which only yaws, and the body frame, which then pitches and rolls."""

from ..compiled import Record, cos, inline, quad, sin
from ..compiled.vectors import Vector
from ..vehicle.chassis import GRAVITY


class Attitude(Record):
    """The sines and cosines of the body's Euler angles, in the order yaw, pitch, roll."""

    sin_roll: float
    cos_roll: float
    sin_pitch: float
    cos_pitch: float
    sin_yaw: float
    cos_yaw: float

    @inline
    def set_angles(self, roll: float, pitch: float, yaw: float) -> None:
        """Set the Euler angles, rad."""
        angles = quad(roll, pitch, yaw, 0.0)  # one SIMD evaluation serves all three
        sines, cosines = sin(angles), cos(angles)
        self.sin_roll, self.sin_pitch, self.sin_yaw = sines[0], sines[1], sines[2]
        self.cos_roll, self.cos_pitch, self.cos_yaw = cosines[0], cosines[1], cosines[2]

    @inline
    def compute_road_normal(self) -> Vector:
        """Return the road's upward unit normal in the body frame."""
        return -self.sin_pitch, self.sin_roll * self.cos_pitch, self.cos_roll * self.cos_pitch

    @inline
    def rotate_to_body(self, level_vector: Vector) -> Vector:
        """Return the body-frame components of `level_vector`."""
        x, y, z = level_vector
        x, z = self.cos_pitch * x - self.sin_pitch * z, self.sin_pitch * x + self.cos_pitch * z
        return x, self.cos_roll * y + self.sin_roll * z, self.cos_roll * z - self.sin_roll * y

    @inline
    def rotate_to_level(self, body_vector: Vector) -> Vector:
        """Return the level-frame components of `body_vector`."""
        x, y, z = body_vector
        y, z = self.cos_roll * y - self.sin_roll * z, self.sin_roll * y + self.cos_roll * z
        return self.cos_pitch * x + self.sin_pitch * z, y, self.cos_pitch * z - self.sin_pitch * x

    @inline
    def compute_gravity(self, grade: float, bank: float) -> Vector:
        """Return gravity in the level frame, m/s², for the road slopes of `Inputs`, rad."""
        if grade == 0.0 and bank == 0.0:
            return 0.0, 0.0, -GRAVITY
        road_yz = -GRAVITY * cos(grade)
        road_x, road_y = -GRAVITY * sin(grade), road_yz * sin(bank)
        return (
            road_x * self.cos_yaw + road_y * self.sin_yaw,
            road_y * self.cos_yaw - road_x * self.sin_yaw,
            road_yz * cos(bank),
        )

    @inline
    def compute_angular_velocity(self, roll_rate: float, pitch_rate: float, yaw_rate: float) -> Vector:
        """Return the angular velocity in the body frame from the Euler angle rates, rad/s."""
        x, y, z = self.rotate_to_body((0.0, pitch_rate, yaw_rate))
        return x + roll_rate, y, z

    @inline
    def compute_euler_accelerations(
        self, alpha: Vector, roll_rate: float, pitch_rate: float, yaw_rate: float
    ) -> Vector:
        """Return the second derivatives of roll, pitch and yaw for the angular acceleration `alpha`."""
        alpha_x, alpha_y, alpha_z = alpha
        pitch = alpha_y * self.cos_roll - alpha_z * self.sin_roll - roll_rate * yaw_rate * self.cos_pitch
        yaw = (
            alpha_y * self.sin_roll
            + alpha_z * self.cos_roll
            + pitch_rate * (roll_rate + yaw_rate * self.sin_pitch)
        ) / self.cos_pitch
        roll = alpha_x + yaw * self.sin_pitch + yaw_rate * pitch_rate * self.cos_pitch
        return roll, pitch, yaw
