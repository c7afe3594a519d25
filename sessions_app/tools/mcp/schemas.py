"""Turning a tool's input schema into one that the models' servers accept. It is never evaluated here.

One schema that a server refuses fails the whole request, so these forms are repaired for every model alike.
A source of the form owner/repo#n is a thread on GitHub. Moonshot's validator is MoonshotAI/walle.

- An array without `items`: OpenAI (spacelift-io/spacectl#402), Gemini (NousResearch/hermes-agent#71804).
- `anyOf`, `oneOf` or `allOf` at the top: Anthropic (aliargun/mcp-server-gemini#8).
- Forms from before draft 2020-12: Anthropic (hyperdxio/hyperdx#2925, Dokploy/mcp#74).
- A boolean or a type's name in place of a schema, or a type such as `int`: xAI's manual, llama.cpp.
- A value of the wrong kind, or an empty `enum` or `anyOf`: Moonshot, xAI's manual.
- A `$ref` outside `#/$defs/`: Moonshot, llama.cpp.
- A `$ref` loop that passes no optional property or list: Gemini, Moonshot.
- `type` beside `anyOf`: Moonshot (MoonshotAI/kimi-code#2661).
- A required name that is no property: Gemini (Kilo-Org/kilocode#11950).
- `properties` or `items` on another type: Gemini (anomalyco/opencode#11889).
- An `enum` with an empty string or over 1,000 values: Gemini (Bobsilvio/ha-claude#30), Moonshot.
- A `pattern` that is not anchored, or has lookaround or a class escape: OpenAI (vercel/ai#21037), llama.cpp
  (containers/kubernetes-mcp-server#758).
- A length or count of 2,000 or more: llama.cpp (ggml-org/llama.cpp#25746).
- `minContains` and `maxContains`: xAI's manual.

Gemini's native API also refuses `const`, lists of types and enums of numbers. Its OpenAI-compatible address
is not known to, so they are sent unchanged. backends/tool_specs.py handles the names that Anthropic refuses.
"""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from sessions_app.backends.loose_json import as_object
from sessions_app.tools.mcp.schema_keywords import pop_refused_keywords

Schema = dict[str, Any]

_PREFIX = "#/$defs/"
_NOT_IN_A_NAME = re.compile(r"[/~%#]|^$")

MAX_SCHEMA_CHARS = 32_000
MAX_SCHEMA_DEPTH = 32
# A part is counted each time it is visited, since references can make a small schema expensive to repair.
_MAX_READ_CHARS = 2_000_000
_CHARS_PER_PART = 40
_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = (*_COMBINATIONS, "$ref", "const", "enum", "not")
_SINGLE = ("items", "contains", "propertyNames", "contentSchema", "not", "if", "then", "else")
_SINGLE_OR_BOOLEAN = ("additionalProperties", "unevaluatedProperties", "unevaluatedItems")
_LISTS = (*_COMBINATIONS, "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas")
_ONLY_FOR = {"object": ("properties", "required"), "array": ("items", "prefixItems")}
_TYPES = {name: name for name in ("string", "number", "integer", "boolean", "array", "object", "null")} | {
    "str": "string",
    "float": "number",
    "double": "number",
    "int": "integer",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


class Definitions:
    def __init__(self, top: Schema) -> None:
        self._top = top
        own = as_object(top.get("$defs"))
        self._given = [(name, each) for name, each in own.items() if not _NOT_IN_A_NAME.search(name)]
        self._names = {id(each): name for name, each in self._given}
        # For each definition, the references that every valid value must follow.
        self._needs: dict[str, list[Schema]] = {name: [] for name, _ in self._given}

    def target_of(self, node: Schema) -> Any:
        """None unless the target is in this document. External references are never followed."""
        reference = node.get("$ref")
        if not isinstance(reference, str) or reference.partition("/")[0] != "#":
            return None
        target: Any = self._top
        for step in unquote(reference).split("/")[1:]:
            if isinstance(target, list) and re.fullmatch("[0-9]{1,6}", step) and int(step) < len(target):
                target = target[int(step)]
            else:
                target = as_object(target).get(step.replace("~1", "/").replace("~0", "~"))
        return target

    def link(self, node: Schema, needed_by: str | None) -> bool:
        """Points the node's `$ref` into `$defs`, adding a definition if needed. Removes a broken `$ref` and
        returns False."""
        target, reference = self.target_of(node), node.pop("$ref")
        if not isinstance(target, dict):
            return False
        if id(target) not in self._names:
            name = re.sub("[^A-Za-z0-9_]", "", reference.rpartition("/")[2])[:64] or "Input"
            while name in self._needs:
                name += f"_{len(self._given)}"
            self._names[id(target)], self._needs[name] = name, []
            self._given.append((name, target))
        node["$ref"] = _PREFIX + self._names[id(target)]
        if needed_by is not None:
            self._needs[needed_by].append(node)
        return True

    def repaired(self, repair: Callable[[Any, str], Schema]) -> Schema:
        """The `$defs` entry for the top of the schema. Repairing one definition may add more."""
        definitions = {name: repair(each, name) for name, each in self._given}
        self._cut_loops()
        return {"$defs": definitions} if definitions or self._top.get("$defs") == {} else {}

    def _cut_loops(self) -> None:
        """Gemini and Moonshot take a loop only if it passes an optional property or a list."""
        unvisited = {name: iter(nodes) for name, nodes in self._needs.items()}
        for start in self._needs:
            path = {start: unvisited.pop(start)} if start in unvisited else {}
            while path:
                node = next(path[next(reversed(path))], None)
                if node is None:
                    path.popitem()
                elif (name := node["$ref"].removeprefix(_PREFIX)) in path:
                    del node["$ref"]
                    node["description"] = f"{node.get('description', '')}\nSame form as {name}.".lstrip()
                elif name in unvisited:
                    path[name] = unvisited.pop(name)


class UnusableSchema(Exception):
    pass


def object_schema(schema: object) -> Schema:
    """Equal for schemas that differ only in the order of keys or of required names."""
    text = json.dumps(_Repair(as_object(_sorted(schema))).whole(), ensure_ascii=False, sort_keys=True)
    if len(text) > MAX_SCHEMA_CHARS:
        raise UnusableSchema(f"its schema is longer than {MAX_SCHEMA_CHARS} characters")
    return as_object(json.loads(text, parse_constant=_refuse_constant))


def _refuse_constant(name: str) -> None:
    raise UnusableSchema("its schema holds a number that JSON lacks")


def _sorted(value: Any, depth: int = 0) -> Any:
    if depth > MAX_SCHEMA_DEPTH:
        raise UnusableSchema(f"its schema is nested deeper than {MAX_SCHEMA_DEPTH} levels")
    if isinstance(value, list):
        return [_sorted(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: _sorted(value[key], depth + 1) for key in sorted(value)}
    return value


class _Repair:
    """A rule that cannot be rewritten acceptably moves into the description. The tool's server still checks
    it."""

    def __init__(self, top: Schema) -> None:
        self._top, self._definitions = top, Definitions(top)
        self._read_chars = 0
        self._loosenings = 0

    def whole(self) -> Schema:
        merged = self._merged(self._top, follow_references=True)
        top = {key: value for key, value in merged.items() if key not in _REFUSED_AT_THE_TOP}
        top = self._schema(top | {"type": "object"}, None)
        if not top.get("required"):
            top.pop("required", None)
        return top | self._definitions.repaired(self._schema)

    def _schema(self, given: Any, needed_by: str | None) -> Schema:
        """`needed_by` names the definition in which this schema is a required part, if there is one."""
        self._count(given)
        if given is False:
            return {"not": {}}
        node: Schema = {"type": given} if isinstance(given, str) else dict(as_object(given))
        _update_old_forms(node)
        aside = pop_refused_keywords(node)
        _fill_in_type(node)
        aside |= self._separate_type_from_choices(node)
        aside |= _declare_required(node)
        aside |= self._repair_children(node, needed_by)
        if "array" in _types(node):
            node.setdefault("items", {})
        if "$ref" in node and not self._definitions.link(node, needed_by):
            self._loosenings += 1
        if aside:
            self._loosenings += 1
            rules = json.dumps(aside, ensure_ascii=False, sort_keys=True)
            node["description"] = f"{node.get('description', '')}\nAlso: {rules}".lstrip()
        return node

    def _repair_children(self, node: Schema, needed_by: str | None) -> Schema:
        aside: Schema = {}
        required = set(node.get("required", ()))
        for key, value in list(node.items()):
            before = self._loosenings
            may_be_absent = key == "items" and not node.get("minItems")
            need = None if may_be_absent else needed_by
            if key in _MAPS:
                node[key] = {
                    name: self._schema(each, need if name in required else None)
                    for name, each in value.items()
                }
            elif key in _LISTS:
                node[key] = [self._schema(each, need) for each in value]
            elif key in _SINGLE or (key in _SINGLE_OR_BOOLEAN and not isinstance(value, bool)):
                node[key] = self._schema(value, need)
            elif '"$ref": ' in json.dumps(value):  # llama.cpp follows one even inside a default
                aside[key] = node.pop(key)
            # Under these three keywords, loosening a part can make the whole schema stricter.
            if self._loosenings > before and key in ("not", "if", "oneOf"):
                repaired = node.pop(key)
                if key == "oneOf" and "anyOf" not in node and _choices_can_carry_type(node, repaired):
                    node["anyOf"] = repaired
                    node.pop("type", None)
                else:
                    aside[key] = value
        return aside

    def _separate_type_from_choices(self, node: Schema) -> Schema:
        """Moonshot wants a type either in the choices of an `anyOf` or in their parent."""
        if not {"type", "anyOf"} <= node.keys():
            return {}
        if _choices_can_carry_type(node, node["anyOf"]):
            self._loosenings += any(_types(as_object(choice)) != _types(node) for choice in node["anyOf"])
            del node["type"]
            return {}
        if any("$ref" in as_object(choice) for choice in node["anyOf"]):
            return {}  # a description could not show what they hold
        if "object" in _types(node) and (merged := self._merged(node, follow_references=False)["properties"]):
            node["properties"] = merged
        return {"anyOf": node.pop("anyOf")}

    def _merged(self, node: Schema, *, follow_references: bool) -> Schema:
        """The node with the properties of every schema that it combines or refers to, and the names that are
        always required."""
        certain: Schema = {}
        possible: dict[str, dict[str, Any]] = {}
        required: list[Any] = []
        parts, seen = [(node, True)], {id(node)}
        for part, always in parts:
            properties = as_object(part.get("properties"))
            self._count(part)
            required += _listed(part.get("required")) if always else []
            for name, rule in properties.items():
                if always:
                    certain.setdefault(name, rule)
                else:
                    possible.setdefault(name, {})[json.dumps(rule)] = rule
            inner = [(self._definitions.target_of(part), always)] if follow_references else []
            for key in _COMBINATIONS:
                inner += [(each, always and key == "allOf") for each in _listed(part.get(key))]
            for each, each_always in inner:
                if isinstance(each, dict) and id(each) not in seen:
                    seen.add(id(each))
                    parts.append((each, each_always))
        choices = {name: list(rules.values()) for name, rules in possible.items()}
        either = {name: rules[0] if len(rules) == 1 else {"anyOf": rules} for name, rules in choices.items()}
        return node | {"properties": either | certain, "required": required}

    def _count(self, part: Any) -> None:
        self._read_chars += _CHARS_PER_PART + len(json.dumps(part, ensure_ascii=False))
        if self._read_chars > _MAX_READ_CHARS:
            raise UnusableSchema("its schema is far too long once its references are followed")


def _update_old_forms(node: Schema) -> None:
    """Rewrites older JSON Schema drafts as 2020-12, and `items: false` as `maxItems`."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    rest = node.pop("additionalItems", {})
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], rest
    if node.get("items") is False:
        node["items"] = {}
        node.setdefault("maxItems", len(_listed(node.get("prefixItems"))))
    properties = as_object(node.get("properties"))
    marked = [name for name, rule in properties.items() if as_object(rule).get("required") is True]
    if marked or isinstance(node.get("required"), list):
        names = [*_listed(node.get("required")), *marked]
        node["required"] = sorted({name for name in names if isinstance(name, str)})
    else:
        node.pop("required", None)


def _fill_in_type(node: Schema) -> None:
    """Gemini takes `properties` only on an object, and `items` only on an array."""
    types = _types(node)
    if not types and "$ref" not in node:
        types = [name for name, keywords in _ONLY_FOR.items() if node.get(keywords[0])]
    if not types:
        node.pop("type", None)
        return
    node["type"] = types if len(types) > 1 or isinstance(node.get("type"), list) else types[0]
    for name in _ONLY_FOR.keys() - types:
        for keyword in _ONLY_FOR[name]:
            node.pop(keyword, None)


def _types(node: Schema) -> list[str]:
    """Empty if one of them is unknown, as "any" is."""
    given = node.get("type")
    names = ["null" if name is None else str(name).lower() for name in _listed(given) or [given or ""]]
    return list(dict.fromkeys(map(_TYPES.__getitem__, names))) if set(names) <= _TYPES.keys() else []


def _choices_can_carry_type(node: Schema, choices: list[Any]) -> bool:
    are_typed = all({"type", "$ref"} & as_object(choice).keys() for choice in choices)
    needs_its_type = any(key in node for keys in _ONLY_FOR.values() for key in keys)
    return "type" not in node or (are_typed and not needs_its_type)


def _declare_required(node: Schema) -> Schema:
    """Gemini refuses a required name that is not among the properties."""
    if not node.get("required"):
        return {}
    if "properties" not in node:  # if we added one, some servers would allow no other properties
        return {"required": node.pop("required")}
    node["properties"] = dict.fromkeys(node["required"], True) | node["properties"]
    return {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
