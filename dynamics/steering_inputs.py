"""The steering inputs of the standard maneuvers, as road-wheel angles over time."""

from math import inf, pi, radians

from .compiled import FloatArray, Record, clip, inline, minimum, sin
from .vehicle import Vehicle
from .vehicle.chassis import GRAVITY

MANEUVERS = ("sine_with_dwell", "lane_change", "step", "j_turn", "fishhook")
SINE_WITH_DWELL, LANE_CHANGE, STEP_STEER, J_TURN, FISHHOOK = range(5)
DWELL_FREQUENCY, DWELL_TIME = 0.7, 0.5  # Hz and s, from FMVSS 126
SWEEP_START_FREQUENCY = 0.1  # Hz


def compute_linear_reference_angle(vehicle: Vehicle) -> float:
    """Return the linear reference angle A_lin, rad, which is the unit of the tasks' `amplitude`.

    A_lin is the road-wheel angle for a steady 0.3 g at 80 km/h on linear tires, with a negative understeer
    gradient taken as 0. It differs from A of FMVSS 126, which is measured in a slowly increasing steer.
    """
    return 0.3 * GRAVITY * (vehicle.wheelbase / (80 / 3.6) ** 2 + max(vehicle.understeer_gradient, 0.0))


@inline
def evaluate_sine_with_dwell(t: float, frequency: float, dwell_time: float) -> float:
    """Return a unit sine of one period that holds its second peak for `dwell_time` seconds, at time `t`."""
    t -= clip(t - 0.75 / frequency, 0.0, dwell_time)
    return sin(2 * pi * frequency * t) if 0.0 < frequency * t < 1.0 else 0.0


@inline
def evaluate_ramp(t: float, duration: float) -> float:
    """Return a ramp from 0 at `t` = 0 to 1 at `t` = `duration`, which is constant outside that interval."""
    return clip(t / duration, 0.0, 1.0)


def evaluate_swept_sine(t: FloatArray, max_frequency: float, duration: float) -> FloatArray:
    """Return a unit linear chirp that reaches `max_frequency`, Hz, at 85% of `duration`.

    The amplitude fades to 0 over the last 10% of `duration`.
    """
    t = clip(t, 0.0, duration)
    sweep_rate = (max_frequency - SWEEP_START_FREQUENCY) / (0.85 * duration)
    envelope = evaluate_ramp(duration - t, 0.1 * duration)  # pyright: ignore[reportArgumentType]
    return sin(2 * pi * t * (SWEEP_START_FREQUENCY + sweep_rate * t / 2)) * envelope


class Maneuver(Record):
    """The driver's steering input during one episode."""

    shape: int  # index into MANEUVERS
    onset: float  # s
    amplitude: float  # road-wheel angle, rad; positive turns left first
    steering_ratio: float
    reversal_time: float  # of the fishhook's countersteer, s after `onset`; infinite until then

    def reset(self, shape: int, onset: float, amplitude: float, steering_ratio: float) -> None:
        """Initialize the maneuver for a new episode."""
        self.shape, self.onset, self.amplitude, self.steering_ratio = shape, onset, amplitude, steering_ratio
        self.reversal_time = inf

    @inline
    def compute_rise_time(self, handwheel_degrees_per_second: float) -> float:
        """Return the time to steer from 0 to `amplitude` at the given handwheel rate, s."""
        return abs(self.amplitude) * self.steering_ratio / radians(handwheel_degrees_per_second) + 1e-9

    @inline
    def compute_angle(self, time: float, roll_rate: float) -> float:
        """Return the road-wheel angle at `time`, rad.

        Calls must be in chronological order, because the fishhook latches its reversal on `roll_rate`.
        """
        t = time - self.onset
        if self.shape == SINE_WITH_DWELL:
            fraction = evaluate_sine_with_dwell(t, DWELL_FREQUENCY, DWELL_TIME)
        elif self.shape == LANE_CHANGE:
            fraction = evaluate_sine_with_dwell(t, 0.4, 0.0)
        elif self.shape == STEP_STEER:
            fraction = evaluate_ramp(t, self.compute_rise_time(500.0))
        elif self.shape == J_TURN:
            rise_time = self.compute_rise_time(1000.0)
            fraction = evaluate_ramp(t, rise_time) - evaluate_ramp(t - rise_time - 4.0, 2.0)
        else:
            # The fishhook reverses at the peak roll angle, when the roll rate has fallen below 1.5 deg/s.
            rise_time = self.compute_rise_time(720.0)
            if t >= rise_time and (roll_rate if self.amplitude > 0.0 else -roll_rate) < radians(1.5):
                self.reversal_time = minimum(self.reversal_time, t)
            time_since_reversal = t - self.reversal_time
            fraction = (
                evaluate_ramp(t, rise_time)
                - 2.0 * evaluate_ramp(time_since_reversal, 2.0 * rise_time)
                + evaluate_ramp(time_since_reversal - 2.0 * rise_time - 3.0, 2.0)
            )
        return self.amplitude * fraction
