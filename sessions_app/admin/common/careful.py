"""Saving a form without loss: a colleague's change and a typed secret are kept, and harm is asked about.

A page carries what this takes in one encrypted, hidden field.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext as _
from unfold.admin import ModelAdmin

from sessions_app.admin.common.forms import SecretInput, SecretTextarea
from sessions_app.core.database import one_at_a_time
from sessions_app.core.encryption import UnreadableSecret, configured_keys, decrypt, encrypt

CARRIED, CONFIRMED = "_carried", "_confirmed"

_SHOWN_CHARS = 300


class CarefulForm(forms.ModelForm):
    page: str  # who sees which form; another's hidden field cannot be read
    question_for: Callable[[Any], str]
    question = ""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._as_stored = {} if self.instance._state.adding else dict(self.initial)

    def full_clean(self) -> None:
        if not self.is_bound:
            return super().full_clean()
        carried = self._read_carried()
        self._restore_secrets(carried.get("secrets", {}))
        self._seen, merged, clashes = carried.get("seen", {}), list[str](), list[str]()
        stored_now = self._stored()
        for name, stored in stored_now.items():
            sent = _fingerprint(self.fields[name], self[name].data)
            if self._seen.get(name, stored) == stored or sent == stored:
                self._seen[name] = stored
            elif sent == self._seen[name] and not self._would_misdirect_secret(name):
                merged.append(name)
            else:
                clashes.append(name)
        for name in merged:
            self.fields[name].disabled = True  # so Django takes the stored value
        self.changed_data  # noqa: B018 (cached while they are disabled)
        super().full_clean()
        for name in merged:
            self.fields[name].disabled = False
        for name in clashes:
            self._seen[name] = stored_now[name]
            self.add_error(name, self._clash(name))
        if not self.errors and (question := self.question_for(self)):
            self.question = question
            if self.data.get(CONFIRMED) != self.confirmation:
                self.add_error(None, _("Nothing is saved until you confirm it above."))
        return None

    @property
    def confirmation(self) -> str:
        """It holds for these values only."""
        return _digest([_fingerprint(self.fields[name], self[name].data) for name in self.changed_data])

    @property
    def carried(self) -> str:
        seen = self._seen if self.errors else self._stored()
        secrets = {name: self.data[name] for name in self._secret_fields() if self.data.get(name)}
        return encrypt(json.dumps({"seen": seen, "secrets": secrets}), self._keys())

    def _read_carried(self) -> Any:
        try:
            return json.loads(decrypt(self.data.get(CARRIED, ""), self._keys()))
        except UnreadableSecret:
            return {}

    def _keys(self) -> list[str]:
        return [f"{self.page} {key}" for key in configured_keys()]

    def _secret_fields(self) -> list[str]:
        return [
            name for name, one in self.fields.items() if isinstance(one.widget, SecretInput | SecretTextarea)
        ]

    def _would_misdirect_secret(self, name: str) -> bool:
        """A secret was typed for the server that the page showed, and must not go to a colleague's choice."""
        is_address = name in getattr(self, "address_fields", ())
        return is_address and any(self.data.get(secret) for secret in self._secret_fields())

    def _restore_secrets(self, typed_before: dict[str, str]) -> None:
        self.data = self.data.copy()  # type: ignore[attr-defined]
        for name in self._secret_fields():
            if typed := self.data.get(name) or typed_before.get(name):
                self.data[name] = typed
                self.fields[name].widget.attrs["placeholder"] = _(
                    "What you typed is kept. Type to replace it."
                )

    def _stored(self) -> dict[str, str]:
        return {
            name: _fingerprint(field, field.prepare_value(self._as_stored[name]))
            for name, field in self.fields.items()
            if name in self._as_stored
        }

    def _clash(self, name: str) -> str:
        field, stored = self.fields[name], self._as_stored[name]
        if isinstance(field, forms.ModelChoiceField):
            stored = field.queryset.filter(pk=stored).first()  # type: ignore[union-attr]
        else:
            stored = field.prepare_value(stored)
        shown = "" if stored is None else str(stored)
        return _("Someone else has meanwhile changed this to “%(value)s”. Save again to replace that.") % {
            "value": shown[:_SHOWN_CHARS] + "…" * (len(shown) > _SHOWN_CHARS)
        }


def _fingerprint(field: forms.Field, value: Any) -> str:
    """The same for a stored value and for what a browser sends when it is left alone."""
    with suppress(ValidationError):
        value = field.to_python(value)
    if isinstance(field, forms.MultipleChoiceField) and isinstance(value, list):
        value = sorted(value)
    return _digest(value.pk if isinstance(value, Model) else value)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:16]


class CarefulAdmin(ModelAdmin):
    change_form_before_template = "admin/careful.html"

    def question_for(self, form: Any) -> str:
        """What must be confirmed before this valid form is saved, if anything."""
        return ""

    def line_of(self, object_id: str) -> str:
        """Saves with the same name wait for one another, so that each sees what the last one stored."""
        return f"{self.opts.label} {object_id}"

    def _changeform_view(self, request: HttpRequest, object_id: str | None, *args: Any) -> Any:
        if request.method == "POST" and object_id:
            one_at_a_time(self.line_of(object_id))
        return super()._changeform_view(request, object_id, *args)

    def get_form(
        self, request: HttpRequest, obj: Model | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form: Any = kwargs.get("form", self.form)
        own = {"page": f"{request.user.pk} {request.path}", "question_for": staticmethod(self.question_for)}
        bases = (CarefulForm,) if form is forms.ModelForm else (CarefulForm, form)
        return super().get_form(request, obj, change, **kwargs | {"form": type(form)("Form", bases, own)})
