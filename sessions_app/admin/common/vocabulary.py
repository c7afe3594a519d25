"""The names of tables, fields and states in the staff's language.

They are translated here, and not where they are declared, so that rewording one needs no migration.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.apps import apps
from django.db.models import Model
from django.utils.choices import CallableChoiceIterator
from django.utils.functional import lazy
from django.utils.translation import gettext_lazy, pgettext

CONTEXT = "name"
NAMES: dict[type[Model], list[str]] = defaultdict(list)  # for the catalogue


def word(name: str) -> str:
    """The catalogue holds each name once, in lower case and with spaces."""
    translated = pgettext(CONTEXT, key := key_of(name))
    return name if translated == key else translated


lazy_word = lazy(word, str)


def key_of(name: object) -> str:
    return str(name).lower().replace("_", " ")


def translate_models() -> None:
    for model in apps.get_models():
        if model._meta.app_label.endswith("_app"):
            _translate(model._meta)


def _translate(options: Any) -> None:
    listed = partial(_listed, options.model)
    options.verbose_name_raw  # noqa: B018 (cached in English, for permissions and content types)
    names = str(options.verbose_name), str(options.verbose_name_plural)
    options.verbose_name, options.verbose_name_plural = map(listed, names)
    options.app_config.verbose_name = listed(str(options.app_config.verbose_name))
    for field in options.local_fields:
        field.verbose_name = listed(field.verbose_name)
        if field.help_text and isinstance(field.help_text, str):
            field.help_text = gettext_lazy(field.help_text)
        if isinstance(field.choices, list):
            field.choices = [(value, listed(label)) for value, label in field.choices]
        elif isinstance(field.choices, CallableChoiceIterator):
            NAMES[options.model] += [str(label) for _value, label in field.choices.func()]
            field.choices = _WordedChoices(field.choices.func)


class _WordedChoices(CallableChoiceIterator):
    """Keeps the function, which is what a migration names."""

    def __iter__(self) -> Iterator[Any]:
        return ((value, lazy_word(str(label))) for value, label in self.func())


def _listed(model: type[Model], name: Any) -> Any:
    if not isinstance(name, str):  # it is marked where it is declared
        return name
    NAMES[model].append(name)
    return lazy_word(name)
