"""A schema's `$ref`s, in the one form that every server follows: `#/$defs/<name>`."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from sessions_app.backends.loose_json import as_object

Schema = dict[str, Any]

_PREFIX = "#/$defs/"
_NOT_IN_A_NAME = re.compile(r"[/~%#]|^$")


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
