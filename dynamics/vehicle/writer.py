"""Formats vehicle parameters as a vehicle file."""

from .fields import get_unit
from .parameters import VehicleParameters


def format_toml(vehicle: VehicleParameters, comment: str) -> str:
    """Return a TOML document that starts with `comment` and describes each numeric parameter in a comment."""
    import tomli_w

    values = vehicle.model_dump(exclude_none=True)
    values["tire"] = {axle: tire.model_dump(exclude_defaults=True) for axle, tire in vehicle.tire}
    comment_lines = ["".join(filter(str.isprintable, line)) for line in comment.splitlines()]
    lines = [f"# {line}".rstrip() for line in [*comment_lines, "SI units and radians."]]
    for line in tomli_w.dumps(values).splitlines():
        name = line.partition(" = ")[0]
        field = VehicleParameters.model_fields.get(name)
        if field is not None and get_unit(field):
            line += f"  # {field.description}" + ("; estimated" if name in vehicle.estimates else "")
        lines.append(line)
    return "\n".join(lines) + "\n"
