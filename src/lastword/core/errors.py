"""Errors that a user can act on. Each message names the cause and the fix."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # every command imports this module as it starts
    from pydantic import ValidationError


class LastwordError(Exception):
    """A failure that is shown as one message, without a traceback."""

    exit_code = 1


class InputError(LastwordError):
    """The caller's file, name or option is wrong."""

    exit_code = 2


class ArtifactError(LastwordError):
    """Something stored is corrupt, mismatched, or from a newer Lastword."""


_MOST_FINDINGS = 5
_WORDS = {
    "missing": "this is required",
    "extra_forbidden": "there is no such field. Check its spelling, or leave it out",
    "literal_error": "give {expected}",
    "enum": "give {expected}",
    "union_tag_invalid": "give one of {expected_tags}",
    "greater_than": "give a number above {gt}",
    "greater_than_equal": "give {ge} or more",
    "less_than": "give a number below {lt}",
    "less_than_equal": "give {le} or less",
    "finite_number": "give a finite number",
    "too_short": "give at least {min_length}, not {actual_length}",
    "too_long": "give at most {max_length}",
    "string_too_short": "give at least {min_length} character(s)",
    "string_too_long": "give at most {max_length} characters",
    "json_invalid": "this is not valid JSON",
    "value_error": "{error}",
    "assertion_error": "{error}",
}
_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "none": "null",
    "date": "a date, such as 2024-01-31",
    "datetime": "a date and time, such as 2024-01-31T09:00Z",
    **dict.fromkeys(["list", "tuple", "set", "frozen"], "a list"),
    **dict.fromkeys(["dict", "model", "dataclass", "mapping"], "an object of named fields"),
}
_PATTERNS = {
    r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$": (
        "a name of up to 64 letters, digits, '.', '_' or '-', starting with a letter or digit"
    ),
    r"^[0-9a-f]{16}$": "a model's version, which is 16 digits and letters from a to f",
}


def describe_invalid(error: "ValidationError") -> str:
    """What is wrong, on one line, as `field: problem`."""
    if (count := error.error_count()) < 100:
        return describe_findings(error.errors(include_url=False, include_input=False))
    from pydantic_core import from_json

    # To make Python objects of a great many findings would take seconds.
    first = error.json(include_url=False, include_input=False)[:10_000]
    findings = describe_findings(from_json(first, allow_partial=True)[:-1])
    return f"{findings} ({count:,} faults in all)".strip()


def describe_findings(findings: Sequence[Mapping[str, Any]]) -> str:
    lines = []
    for finding in findings[:_MOST_FINDINGS]:
        steps = [str(step)[:64] for step in finding["loc"]]
        place = ".".join(step for step in steps if not _names_a_type(step))
        lines.append(f"{place}: {_in_words(finding)}" if place else _in_words(finding))
    return "; ".join(dict.fromkeys(lines))


def _names_a_type(step: str) -> bool:
    """Pydantic puts the member of a union that it tried into the place."""
    return step.endswith((">", "]")) or step in ("str", "int", "float", "bool", "constrained-str")


def _in_words(finding: Mapping[str, Any]) -> str:
    kind, context = finding["type"], finding.get("ctx", {})
    if kind == "string_pattern_mismatch":
        return f"give {_PATTERNS.get(context['pattern'], 'text of the documented form')}"
    if kind in _WORDS:
        shown = {name: f"{v:.15g}" if isinstance(v, float) else v for name, v in context.items()}
        return _WORDS[kind].format(**shown)
    wanted = _WANTED.get(kind.partition("_")[0])
    return f"give {wanted}" if wanted else finding["msg"].replace("Input should be", "give")
