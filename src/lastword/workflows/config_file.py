"""Reads a config from a YAML or JSON file."""

import json
from contextlib import suppress
from pathlib import Path

import yaml
from pydantic import ValidationError

from lastword.core.errors import InputError, describe_invalid
from lastword.experiments.changes import ConfigChange


def read_config(file: Path) -> ConfigChange:
    try:
        content = file.read_bytes()
        with suppress(ValueError):  # JSON may be indented with tabs, which YAML refuses
            content = json.dumps(json.loads(content)).encode()
        return ConfigChange.model_validate(yaml.safe_load(content))
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror}.") from error
    except ValidationError as error:
        raise InputError(
            f"{file} is not a config ({describe_invalid(error)}). "
            "`lastword config show` prints one to start from."
        ) from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not YAML or JSON: {error}") from error
