"""YAML as people mean it: `yes`, `no`, `01234` and `12:30` stay text, and no key repeats."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError

MAX_BYTES = 2**20


class _Loader(yaml.SafeLoader):
    """A safe loader that types only plain numbers, true, false and null, and refuses repeats."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"-?(0|[1-9][0-9]{0,17})",
    "float": r"-?(0|[1-9][0-9]{0,14})\.[0-9]+",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def read_mapping(path: Path) -> dict[Any, Any]:
    """The keys and values of a YAML file. Any fault in it is an `InputError`."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for settings.")
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line} is not valid YAML: {error.problem}. Indent with spaces, and put quotes "
            "around a value that starts with a sign such as > or holds ': '."
        ) from None
    except (ValueError, LookupError, AttributeError):  # from a tag that does not fit, as `!!int a`
        raise InputError(f"{path} has a value that does not fit its `!!` tag.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    return content
