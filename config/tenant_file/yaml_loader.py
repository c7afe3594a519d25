"""YAML that keeps what was typed.

YAML 1.1 reads `no` as false, `0123` as 83, `4:30` as 270 and a repeated key as its last value. Here
only JSON's spellings are numbers and booleans, and a repeated key is an error.
"""

import re
from typing import Any, Self

import yaml

_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": r"<<",
}


class TypedFloat(float):
    """As text it is what was typed, so that `model: 3.10` is not model 3.1."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


class Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merges of merges repeat their entries exponentially. The last of each key is the one that counts.
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())


for _name, _pattern in _PLAIN_SCALARS.items():
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_name}", re.compile(rf"(?:{_pattern})\Z"), None)
Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: TypedFloat(node.value))
