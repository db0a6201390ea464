"""Controllers. Each receives only the observation and the nominal vehicle."""

from .base import Controller
from .settings import Tuned

__all__ = ["Controller", "Tuned"]
