"""Read a TOML file into a pydantic model, and put its faults in a user's words."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)

from analysis.errors import UserError, suggestion
from analysis.io.files import read_text

MOST_FAULTS_SHOWN = 5

# Names become parts of links and of file names.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,47}$")]


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give the lowest value first and the highest second, as in [1, 10]")
    return ends


Scale = Annotated[tuple[float, float], AfterValidator(_rising)]
WholeScale = Annotated[tuple[int, int], AfterValidator(_rising)]


class Section(BaseModel):
    """A table of the study file. An unknown key is an error that suggests the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(key, cls.model_fields)}")
        return table


Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: {error}. Correct the TOML there; text needs straight quotes.") from error


def validate(model: type[Model], table: dict[str, Any], path: Path) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        faults = describe_faults(error)
        raise UserError("\n".join(f"{path}: {fault}" for fault in faults[:MOST_FAULTS_SHOWN])) from error


def describe_faults(error: ValidationError) -> list[str]:
    faults: dict[str, str] = {}
    for fault in error.errors():
        # pydantic adds the member of a union that it tried to the place; users wrote no such key.
        keys = [str(key) for key in fault["loc"] if "[" not in str(key) and key not in {"str", "int"}]
        place = ".".join(key for key in keys if not key.startswith("constrained-"))
        message = {
            "missing": "this key is required. Add it",
            "string_pattern_mismatch": f"'{fault['input']}' is no valid name. Use up to 48 letters, digits, - and _",
        }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        faults.setdefault(place, f"{place}: {message}" if place else message)
    return [fault if fault[-1] in ".?" else f"{fault}." for fault in faults.values()]
