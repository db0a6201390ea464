"""Gymnasium environments for vehicle dynamics control: parking, yaw stability and rollover avoidance."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .envs.registry import register_built_in_tasks, register_task

if TYPE_CHECKING:
    from .agents.loader import make_agent
    from .analysis.fmu.export import export_fmu
    from .analysis.handling.model_errors import model_errors
    from .analysis.handling.phase_plane import phase_plane
    from .analysis.handling.report import handling
    from .analysis.handling.steady import steady_cornering
    from .analysis.identification.identify import identify
    from .analysis.identification.tire_fit import fit_tire
    from .analysis.identification.validation import validate
    from .analysis.logs.reader import LogWarning, read_log
    from .analysis.maneuvers.comparison import compare_runs, run_maneuver
    from .analysis.maneuvers.compliance import fmvss126, lane_change_speed, lift_speed
    from .common.errors import InputError
    from .dynamics.linearization import linearize
    from .dynamics.models import register_model
    from .dynamics.simulation import simulate
    from .dynamics.tires.coefficients import Tire
    from .dynamics.tires.tir_file import load_tire
    from .dynamics.validity import ModelRangeWarning
    from .dynamics.vehicle import Vehicle, load_vehicle
    from .envs.factory import make_sb3_env
    from .evaluation.benchmark.runner import benchmark
    from .evaluation.playback import play
    from .evaluation.training import train
    from .evaluation.tuning import tune

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "LogWarning",
    "ModelRangeWarning",
    "Tire",
    "Vehicle",
    "benchmark",
    "compare_runs",
    "export_fmu",
    "fit_tire",
    "fmvss126",
    "handling",
    "identify",
    "lane_change_speed",
    "lift_speed",
    "linearize",
    "load_tire",
    "load_vehicle",
    "make_agent",
    "make_sb3_env",
    "model_errors",
    "phase_plane",
    "play",
    "read_log",
    "register_model",
    "register_task",
    "run_maneuver",
    "simulate",
    "steady_cornering",
    "train",
    "tune",
    "validate",
]

# Each name is imported at its first use, which keeps `import chassis_gym` fast.
_LAZY_IMPORTS = {
    "InputError": ".common.errors",
    "LogWarning": ".analysis.logs.reader",
    "ModelRangeWarning": ".dynamics.validity",
    "Tire": ".dynamics.tires.coefficients",
    "Vehicle": ".dynamics.vehicle",
    "benchmark": ".evaluation.benchmark.runner",
    "compare_runs": ".analysis.maneuvers.comparison",
    "export_fmu": ".analysis.fmu.export",
    "fit_tire": ".analysis.identification.tire_fit",
    "fmvss126": ".analysis.maneuvers.compliance",
    "handling": ".analysis.handling.report",
    "identify": ".analysis.identification.identify",
    "lane_change_speed": ".analysis.maneuvers.compliance",
    "lift_speed": ".analysis.maneuvers.compliance",
    "linearize": ".dynamics.linearization",
    "load_tire": ".dynamics.tires.tir_file",
    "load_vehicle": ".dynamics.vehicle",
    "make_agent": ".agents.loader",
    "make_sb3_env": ".envs.factory",
    "model_errors": ".analysis.handling.model_errors",
    "phase_plane": ".analysis.handling.phase_plane",
    "play": ".evaluation.playback",
    "read_log": ".analysis.logs.reader",
    "register_model": ".dynamics.models",
    "run_maneuver": ".analysis.maneuvers.comparison",
    "simulate": ".dynamics.simulation",
    "steady_cornering": ".analysis.handling.steady",
    "train": ".evaluation.training",
    "tune": ".evaluation.tuning",
    "validate": ".analysis.identification.validation",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY_IMPORTS[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register_built_in_tasks()
