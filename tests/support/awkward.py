"""Awkward values, and putting them anywhere in a payload."""

import copy
import json

from hypothesis import strategies as st

AWKWARD = [None, True, -1, 10**30, 1.5, "", "\ud800\x00", "{}", [], [None], [[]], [{}], {}, {"id": []}]
WORDS = ["@", "/", "@_user_1", "@_all", "@demo_example_bot", "/new", " ", "\n", "🙂", "\ud83d", "\x00", "é"]
texts = st.lists(st.sampled_from(WORDS), max_size=6).map("".join)
values = st.recursive(
    st.sampled_from(AWKWARD) | st.integers(-3, 30) | texts,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "text", "tag"]), inner)
    ),
    max_leaves=4,
)


def paths(value):
    """The way to every value inside, through embedded JSON too."""
    if isinstance(value, str) and value.startswith('{"'):
        yield from paths(json.loads(value))
    elif isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (key,)
            yield from ((key, *rest) for rest in paths(value[key]))


def replaced(value, path, new):
    if not path:
        return new
    if isinstance(value, str):
        return json.dumps(replaced(json.loads(value), path, new))
    value = copy.copy(value)
    value[path[0]] = replaced(value[path[0]], path[1:], new)
    return value
