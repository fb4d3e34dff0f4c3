"""Reads recipes from YAML: the built-in ones in the methods' folders, and users' own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import chardet
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from lastword.core.errors import InputError, describe_invalid
from lastword.core.workspace import checked_name
from lastword.pipeline.recipes.recipe import PartSpec, Profile, Recipe
from lastword.pipeline.registry import built_in_methods, part_type

_BUILT_IN = {path.stem: path for path in Path(__file__).parents[2].glob("methods/*/*.yaml")}
SettingsByMethod = dict[str, dict[str, Any]]


class _Layer(BaseModel):
    """One file. Its other keys are a `Recipe`'s, and replace those of the recipe it extends."""

    model_config = ConfigDict(extra="allow")

    extends: str | None = None
    settings: SettingsByMethod = {}
    profiles: dict[Profile, SettingsByMethod] = {}


def built_in_names() -> list[str]:
    return sorted(_BUILT_IN)


def variant_name(argument: str) -> str:
    """The name that a VARIANT argument, a name or a YAML file, is stored under."""
    return load_recipe(argument).name if _is_file(argument) else checked_name(argument, "variant")


def load_recipe(argument: str, profile: Profile = "cpu") -> Recipe:
    return _load(_locate(argument, Path()), profile, ())


def load_recipes(arguments: Sequence[str], profile: Profile) -> list[Recipe]:
    recipes = [load_recipe(argument, profile) for argument in dict.fromkeys(arguments)]
    if len({recipe.name for recipe in recipes}) < len(recipes):
        raise InputError("Two of the recipes have the same name. Give one another `name`.")
    return recipes


def _is_file(argument: str) -> bool:
    return argument.lower().endswith((".yaml", ".yml"))


def _locate(argument: str, folder: Path) -> Path:
    if _is_file(argument):
        return folder / Path(argument).expanduser()
    if argument not in built_in_names():
        raise InputError(
            f"There is no built-in recipe {argument!r}. "
            f"Name a .yaml file, or one of: {', '.join(built_in_names())}."
        )
    return _BUILT_IN[argument]


def _load(path: Path, profile: Profile, children: tuple[Path, ...]) -> Recipe:
    if path.resolve() in children:
        raise InputError(f"{path} extends itself. Remove one `extends` from the circle.")
    try:
        layer = _Layer.model_validate(_read(path))
        fields = {}
        if layer.extends:
            parent = _load(
                _locate(layer.extends, path.parent), profile, (*children, path.resolve())
            )
            fields = parent.model_dump(exclude={"description"})
        own = layer.model_extra or {}
        if own.get("scenarios") and isinstance(own["scenarios"], dict):
            own["scenarios"] = fields.get("scenarios", {}) | own["scenarios"]
        recipe = Recipe.model_validate(fields | {"name": path.stem} | own)
        for settings in (layer.settings, layer.profiles.get(profile, {})):
            _apply(settings, recipe.parts, path)
    except ValidationError as error:
        raise InputError(f"The recipe {path} is wrong at {describe_invalid(error)}.") from error
    return recipe


def _apply(settings: SettingsByMethod, parts: list[PartSpec], path: Path) -> None:
    for method, values in settings.items():
        matching = [part for part in parts if part.method == method]
        matching = matching or [part for part in parts if _family(part) == method]
        if not matching:
            raise InputError(
                f"The recipe {path} has settings for {method!r}, but no such part. "
                f"Its parts are: {', '.join(part.method for part in parts)}."
            )
        for part in matching:
            assert part.model_extra is not None
            part.model_extra.update(values)


def _family(part: PartSpec) -> str | None:
    """Settings for `text` go to the retriever that stands in for it."""
    return part_type(part.method).family if part.method in built_in_methods() else None


def _read(path: Path) -> Any:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"The recipe {path} can't be read: {error.strerror}.") from error
    text = raw.decode(chardet.detect(raw)["encoding"] or "utf-8", "replace")
    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"The recipe {path} is not valid YAML: {problem}") from error
    if not isinstance(content, dict):
        raise InputError(f"The recipe {path} must hold keys, such as `extends: fusion`.")
    return content
