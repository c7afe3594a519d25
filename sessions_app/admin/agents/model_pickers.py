"""Form fields that choose among a tenant's named models."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from unfold.widgets import UnfoldAdminSelectWidget

from sessions_app.admin.common.forms import Checkboxes
from sessions_app.models import NamedModel

Choices = list[tuple[str, str]]


def choices_of(models: Iterable[NamedModel], named: Iterable[str]) -> Choices:
    """`named` are those that the agent has now. One that is gone stays, so that saving drops nothing."""
    titles = {slug: _("%(model)s (taken back)") % {"model": slug} for slug in named}
    return sorted((titles | {model.slug: model.title for model in models}).items())


def one_model(choices: Choices, *, required: bool) -> forms.Field:
    nothing = ("", _("Select value") if required else _("none"))
    return forms.ChoiceField(choices=[nothing, *choices], required=required, widget=UnfoldAdminSelectWidget)


class SomeModels(Checkboxes):
    """Keeps the stored order, which is that of /model's numbers."""

    def __init__(self, choices: Choices, stored: list[str]) -> None:
        by_place = sorted(choices, key=lambda one: stored.index(one[0]) if one[0] in stored else len(stored))
        super().__init__(choices=by_place, required=False)


class _Selects(UnfoldAdminSelectWidget):
    """One for each chosen model, and up to two for more."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        chosen, shown = list(value or ()), []
        spare = [""] * max(0, min(2, len(list(self.choices)) - 1 - len(chosen)))
        for place, slug in enumerate([*chosen, *spare], 1):
            own = {"aria-label": _("Fallback %(number)d") % {"number": place}}
            own |= {"id": f"{attrs['id']}_{place}"} if attrs and place > 1 else {}
            shown.append(super().render(name, slug, (attrs or {}) | own, renderer))
        return format_html_join("", '<div class="tl-gap">{}</div>', zip(shown))

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return list(data.getlist(name))

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return False


class ModelsInOrder(forms.Field):
    """The agent checks that they exist."""

    def __init__(self, choices: Choices) -> None:
        super().__init__(required=False, widget=_Selects(choices=[("", _("none")), *choices]))

    def to_python(self, value: Any) -> list[str]:
        return list(dict.fromkeys(filter(None, value or ())))
