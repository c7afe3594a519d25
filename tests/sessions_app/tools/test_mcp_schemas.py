"""Tools' schemas as a model's server gets them. schemas.py has the source of each refusal."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from sessions_app.tools.mcp.schemas import UnusableSchema, object_schema

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}
BARE_LIST, ANY_LIST = {"type": "array"}, {"type": "array", "items": {}}


def an_object(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def described(rules, **rest):
    return rest | {"description": f"Also: {json.dumps(rules, ensure_ascii=False, sort_keys=True)}"}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


REPAIRS = [
    (BARE_LIST, ANY_LIST),
    ({"type": ["array", "null"]}, {"type": ["array", "null"], "items": {}}),
    ({"type": "array", "items": None}, ANY_LIST),
    ({"type": "array", "items": True}, ANY_LIST),
    ({"type": "array", "items": []}, ANY_LIST),
    ({"type": "array", "prefixItems": [TEXT]}, ANY_LIST | {"prefixItems": [TEXT]}),
    ({"type": "array", "items": [TEXT, NUMBER]}, ANY_LIST | {"prefixItems": [TEXT, NUMBER]}),
    (
        {"type": "array", "items": [TEXT], "additionalItems": False},
        ANY_LIST | {"prefixItems": [TEXT], "maxItems": 1},
    ),
    ({"items": TEXT}, {"type": "array", "items": TEXT}),
    (True, {}),
    (False, {"not": {}}),
    ("array", ANY_LIST),
    ({"type": "INT"}, {"type": "integer"}),
    ({"type": "any"}, {}),
    ({"type": ["string", "str", None]}, {"type": ["string", "null"]}),
    ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
    ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
    (an_object(b=TEXT | {"required": True}), an_object(["b"], b=TEXT)),
    (an_object(["c", "b", "b"], b=TEXT), an_object(["b", "c"], b=TEXT, c={})),
    ({"type": "object", "required": ["b"]}, described({"required": ["b"]}, type="object")),
    (TEXT | {"properties": {"b": TEXT}, "required": ["b"], "items": {}}, TEXT),
    (TEXT | {"description": None, "enum": [], "anyOf": [], "$id": "#/properties/a"}, TEXT),
    (NUMBER | {"minimum": "1"}, described({"minimum": "1"}, **NUMBER)),
    (TEXT | {"enum": ["", "a"]}, described({"enum": ["", "a"]}, **TEXT)),
    (
        TEXT | {"maxLength": 2000, "description": "A note."},
        TEXT | {"description": 'A note.\nAlso: {"maxLength": 2000}'},
    ),
    (ANY_LIST | {"minContains": 1}, described({"minContains": 1}, **ANY_LIST)),
    (
        {"patternProperties": {r"\p{L}": TEXT}, "additionalProperties": False},
        described({"patternProperties": {r"\p{L}": TEXT}}),
    ),
    (TEXT | {"anyOf": [TEXT | {"format": "uri"}, TEXT]}, {"anyOf": [TEXT | {"format": "uri"}, TEXT]}),
    (
        an_object(b=TEXT) | {"anyOf": [{"required": ["b"]}, {"properties": {"c": TEXT}}]},
        described({"anyOf": [{"required": ["b"]}, {"properties": {"c": TEXT}}]}, **an_object(b=TEXT, c=TEXT)),
    ),
    (
        {"oneOf": [{"pattern": "a"}, {"pattern": "b"}]},
        {"anyOf": [described({"pattern": "a"}), described({"pattern": "b"})]},
    ),
    (
        {"type": "object", "oneOf": [an_object(b={"pattern": "b"}), an_object(c=TEXT)]},
        {"anyOf": [an_object(b=described({"pattern": "b"})), an_object(c=TEXT)]},
    ),
    ({"not": {"pattern": "a"}}, described({"not": {"pattern": "a"}})),
    ({"$ref": "other.json#/a"}, {}),
    ({"default": {"$ref": "other.json"}}, described({"default": {"$ref": "other.json"}})),
    (ref("missing") | TEXT, TEXT),
]
REFUSED_PATTERNS = (
    r"a ^a a$ ^a\$ ^\d+$ ^[\w-]$ ^\p{L}$ ^(?!a)b$ ^(?<n>a)$ ^a\-b$ ^a{$ ^a}$ ^(a$ ^a)$ ^*$ ^a**$ "
    r"^字+$ ^[z-a]$ ^[]$ ^a{3,1}$ ^a{1,2000}$ ^([a-z]{1,60}x){1,60}$"
)
FINE = an_object(
    ["id"],
    id=TEXT | {"pattern": "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", "format": "uuid"},
    name=TEXT | {"pattern": r"^(?:[\u4e00-\u9fa5]+|a\.b)?$", "maxLength": 1999, "title": "Name"},
    size={"type": ["integer", "null"], "enum": [1, 2, None], "exclusiveMinimum": 0, "x-unit": "cm"},
    maybe={"anyOf": [TEXT, NULL], "default": None},
    either={"oneOf": [{"const": "a"}, NUMBER]},
    free={"type": "object", "additionalProperties": True, "required": []},
    anything={"description": "Any value"},
    tree=ref("Node") | {"description": "A tree"},
    # Data and names that look like keywords are not schemas.
    sample={"default": {"type": "array", "required": ["b", "a"]}, "examples": [BARE_LIST]},
    properties=an_object(type=TEXT, items=TEXT, pattern=TEXT, required=TEXT, definitions=TEXT),
) | {
    "additionalProperties": False,
    "$defs": {"Node": an_object(["children"], children=ANY_LIST | {"items": ref("Node")}, next=ref("Node"))},
}
PLACES = {
    "property": lambda inner: an_object(x=an_object(y=inner)),
    "items": lambda inner: an_object(x={"type": "array", "items": inner}),
    "prefixItems": lambda inner: an_object(x=ANY_LIST | {"prefixItems": [inner]}),
    "$defs": lambda inner: an_object(x=ref("A")) | {"$defs": {"A": inner}},
    **{key: lambda inner, key=key: an_object(x={key: [inner, NULL]}) for key in ("anyOf", "oneOf", "allOf")},
    **{
        key: lambda inner, key=key: an_object(x={key: {"a": inner}})
        for key in ("patternProperties", "dependentSchemas")
    },
    **{
        key: lambda inner, key=key: an_object(x={key: inner})
        for key in ("additionalProperties", "unevaluatedItems", "contains", "not", "if", "then", "else")
    },
}


@pytest.mark.parametrize(("given", "expected"), REPAIRS)
def test_what_a_server_refuses_is_repaired(given, expected):
    assert object_schema(an_object(a=given)) == an_object(a=expected)


@pytest.mark.parametrize("pattern", REFUSED_PATTERNS.split())
def test_a_pattern_that_a_server_cannot_compile_is_described(pattern):
    rule = {"pattern": pattern}
    assert object_schema(an_object(a=TEXT | rule)) == an_object(a=described(rule, **TEXT))


@pytest.mark.parametrize("place", PLACES)
def test_an_array_gets_items_wherever_it_stands(place):
    assert object_schema(PLACES[place](BARE_LIST)) == PLACES[place](ANY_LIST)


def test_a_fine_schema_stays_byte_for_byte():
    assert json.dumps(object_schema(FINE)) == json.dumps(FINE, sort_keys=True)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (None, an_object()),
        ({"type": ["object", "null"], "properties": None, "required": True}, an_object()),
        ({"anyOf": [an_object(["a"], a=TEXT), an_object(b=TEXT)]}, an_object(a=TEXT, b=TEXT)),
        (
            {"oneOf": [an_object(do={"const": "add"}), an_object(do={"const": "drop"})]},
            an_object(do={"anyOf": [{"const": "add"}, {"const": "drop"}]}),
        ),
        ({"allOf": [{"allOf": [an_object(["a"], a=TEXT)]}]}, an_object(["a"], a=TEXT)),
        (
            ref("In") | {"$defs": {"In": an_object(a=TEXT)}},
            an_object(a=TEXT) | {"$defs": {"In": an_object(a=TEXT)}},
        ),
    ],
)
def test_the_top_becomes_a_plain_object(schema, expected):
    assert object_schema(schema) == expected


def test_every_reference_comes_to_point_into_defs():
    schema = an_object(
        a={"$ref": "#/definitions/A"},
        b={"anyOf": [BARE_LIST]},
        c={"$ref": "#/properties/b/anyOf/0"},
        d={"$ref": "#/$defs/x~1y%20z"},
    ) | {"definitions": {"A": BARE_LIST}, "$defs": {"A": TEXT, "x/y z": NUMBER}}

    repaired = object_schema(schema)

    targets = [repaired["properties"][name]["$ref"].removeprefix("#/$defs/") for name in "acd"]
    assert [repaired["$defs"][name] for name in targets] == [ANY_LIST, ANY_LIST, NUMBER]
    assert (repaired["$defs"]["A"], "definitions" in repaired) == (TEXT, False)


def test_a_reference_to_the_top_gets_a_copy_of_it():
    tree = an_object(next=ref("Input"))
    assert object_schema(an_object(next={"$ref": "#"})) == tree | {"$defs": {"Input": tree}}


def test_a_loop_of_required_parts_is_cut_however_long():
    links = {f"{number}": ref((number + 1) % 1000) for number in range(1000)}
    assert sum("$ref" not in each for each in object_schema({"$defs": links})["$defs"].values()) == 1

    sum_of = {"anyOf": [NUMBER, an_object(["left"], left=ref("Sum"))]}
    cut = object_schema(an_object(a=ref("Sum")) | {"$defs": {"Sum": sum_of}})["$defs"]["Sum"]
    assert cut["anyOf"][1]["properties"]["left"] == {"description": "Same form as Sum."}


def test_choices_that_lead_back_to_their_parent_are_not_unrolled():
    choices = {"type": "object", "anyOf": [{"allOf": [{"$ref": "#"}]}]}
    assert object_schema(an_object(a=choices)) == an_object(
        a=described({"anyOf": choices["anyOf"]}, type="object")
    )


def test_the_order_inside_a_schema_does_not_show():
    one = {"properties": {"a": {"type": "string", "title": "A"}, "b": TEXT}, "required": ["a", "b"]}
    other = {"required": ["b", "a"], "properties": {"b": TEXT, "a": {"title": "A", "type": "string"}}}
    assert json.dumps(object_schema(one)) == json.dumps(object_schema(other))


LONG = json.loads('{"not":' * 25 + json.dumps({"title": "x" * 20_000}) + "}" * 25)


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"maximum": float("inf")}, "a number"),
        (json.loads('{"items":' * 40 + "{}" + "}" * 40), "nested deeper"),
        ({"description": "x" * 40_000}, "longer than"),
        (
            an_object(a=LONG, **{f"p{n}": {"$ref": "#/properties/a" + "/not" * n} for n in range(25)}),
            "far too",
        ),
    ],
)
def test_a_schema_that_no_vendor_takes_is_unusable(schema, reason):
    with pytest.raises(UnusableSchema, match=reason):
        object_schema(schema)


KEYWORDS = (
    "type items prefixItems additionalItems properties required additionalProperties patternProperties "
    "anyOf oneOf allOf not if $ref $defs definitions $id enum pattern minimum exclusiveMinimum maxLength "
    "minItems description dependencies a"
)
keys = st.sampled_from(KEYWORDS.split())
words = st.sampled_from(["array", "object", "string", "a", "#", "#/$defs/a", "#/properties/a", "^a$", ""])
anything = st.recursive(
    words | st.sampled_from([None, True, False, 0, -1, 1.5, 5000]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=100)
@given(anything, anything)
def test_any_json_becomes_a_valid_schema_whose_references_lead_somewhere(argument, definition):
    schema = an_object(a=argument) | {"$defs": {"a": definition}}
    before = json.dumps(schema)

    repaired = object_schema(schema)

    Draft202012Validator.check_schema(repaired)
    references = re.findall(r'"\$ref": "(.*?)"', json.dumps(repaired))
    assert set(references) <= {f"#/$defs/{name}" for name in repaired["$defs"]}
    assert json.dumps(schema) == before
