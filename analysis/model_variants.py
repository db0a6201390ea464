"""Parsing of model variants: a model name with a tire model or form, such as "single_track:linear"."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..common.errors import InputError
from ..common.validation import validate_choice
from ..dynamics.models import MODELS
from ..dynamics.tires.forces import TIRE_MODELS


class ModelVariant(NamedTuple):
    """A registered model's name and the settings to run it with."""

    model: str
    settings: dict[str, Any]


def parse_model_variants(models: str | Sequence[str], settings: Mapping[str, Any]) -> dict[str, ModelVariant]:
    """Return the variant for each specification in `models`, keyed by that specification.

    A model does not receive the `settings` that it ignores, provided that another of the models uses them.
    A setting that all of them ignore is kept, so that it is rejected when the model is configured.
    """
    specs = list(models) if isinstance(models, list | tuple) else [str(models)]
    if not specs:
        raise InputError(f"models is empty; expected at least one of: {', '.join(MODELS)}.")
    model_names = [validate_choice("model", str(spec).partition(":")[0], MODELS) for spec in specs]
    used_settings = {
        key for key in settings if any(key not in MODELS[name].ignored_settings for name in model_names)
    }
    variants = {}
    for spec, model_name in zip(specs, model_names, strict=True):
        model_type = MODELS[model_name]
        omitted = model_type.ignored_settings & used_settings
        variant_settings = {key: value for key, value in settings.items() if key not in omitted}
        for suffix in spec.split(":")[1:]:
            validate_choice("tire or form", suffix, [*TIRE_MODELS, *model_type.forms])
            variant_settings["tire" if suffix in TIRE_MODELS else "form"] = suffix
        variants[spec] = ModelVariant(model_name, variant_settings)
    return variants
