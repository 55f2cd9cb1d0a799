"""Reads the settings file that a toolkit exports beside its model."""

from __future__ import annotations

import yaml

from oarlock.cli.pictures.preprocessing import NormalizeStep
from oarlock.cli.pictures.recipe import Recipe
from oarlock.cli.pictures.settings import detection, recognition, segmentation
from oarlock.errors import Error, ModelError, UnsupportedError

ADVICE = "With --no-config, flags take the file's place"


def read_settings(path: str, text: bytes) -> Recipe | None:
    """None if it says nothing of pictures. PaddleX gives one name to all three kinds, so their keys tell them apart."""
    try:
        match yaml.safe_load(text):
            case {"Global": {"model_name": "UVDoc"}}:
                return Recipe("BGR", (NormalizeStep(1 / 255),), output="picture")
            case {"Preprocess": _} as settings:
                return detection.read(settings)
            case {"PreProcess": _} as settings:
                return recognition.read(settings)
            case {"Deploy": {"transforms": _}} as settings:
                return segmentation.read(settings)
        return None
    except Error as error:
        raise UnsupportedError(f"{path}: {error}. {ADVICE}") from None
    except (
        yaml.YAMLError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise ModelError(f"{path} can't be read: {cause}. {ADVICE}") from None
