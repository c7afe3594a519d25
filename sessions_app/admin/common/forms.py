"""What the admin's forms share."""

import re
from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import (
    UnfoldAdminCheckboxSelectMultipleWidget,
    UnfoldAdminPasswordWidget,
    UnfoldAdminTextareaWidget,
)

from sessions_app.admin.common.sentences import worded
from sessions_app.attachments.limits import MAX_FILES_PER_MESSAGE
from sessions_app.backends.base import File
from sessions_app.models.base import TenantOwned

SAVED = gettext_lazy("Saved. Leave empty to keep it.")


def word_errors(form: forms.BaseForm) -> None:
    """Before the form is shown, since the services and the models raise theirs in English."""
    for errors in form.errors.values():
        errors[:] = [worded(one) for one in errors]


class TenantOwnedForm(forms.ModelForm):
    def clean(self) -> dict[str, Any]:
        super().clean()
        tenant = self.cleaned_data.get("tenant")
        tenant_id = tenant.pk if tenant else getattr(self.instance, "tenant_id", None)
        for name, value in list(self.cleaned_data.items()):
            if isinstance(value, TenantOwned) and value.tenant_id != tenant_id:
                self.add_error(name, _("This belongs to another tenant."))
        return self.cleaned_data

    def add_error(self, field: str | None, error: Any) -> None:
        """Model validation may fail on a field that this page does not show. That becomes a form-wide
        error."""
        if field is not None or not hasattr(error, "error_dict"):
            return super().add_error(field, error)
        for name, problems in error.error_dict.items():
            super().add_error(name if name in self.fields else None, problems)
        return None


class SecretInput(UnfoldAdminPasswordWidget):
    """Never shows a value, not even after a failed save."""

    def __init__(self) -> None:
        super().__init__({"autocomplete": "new-password"})


class SecretTextarea(UnfoldAdminTextareaWidget):
    def __init__(self) -> None:
        super().__init__({"rows": 3, "autocomplete": "off", "spellcheck": "false"})

    def format_value(self, value: Any) -> None:
        return None


class Checkboxes(forms.MultipleChoiceField):
    widget = UnfoldAdminCheckboxSelectMultipleWidget


class LinesField(forms.CharField):
    """A list, with one item on each line."""

    widget = UnfoldAdminTextareaWidget({"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (self.prepare_value(value) or "").splitlines() if line.strip()]


class NamesField(LinesField):
    """A list, with one item on each line or with commas between."""

    widget = UnfoldAdminTextareaWidget({"rows": 2, "spellcheck": "false"})

    def to_python(self, value: Any) -> Any:
        return super().to_python(re.sub("[,，、]", "\n", self.prepare_value(value) or ""))


class TextArea(forms.CharField):
    """Normalises the CRLF that browsers send, so that an untouched text does not count as changed."""

    def __init__(self, **options: Any) -> None:
        options |= {"strip": False, "widget": UnfoldAdminTextareaWidget({"rows": 5})}
        super().__init__(**options)

    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.to_python(initial) != self.to_python(data))


class MessageField(TextArea):
    def __init__(self, label: Any, *, required: bool = True) -> None:
        super().__init__(label=label, required=required, max_length=settings.THROUGHLINE_MAX_MESSAGE_CHARS)

    def to_python(self, value: Any) -> Any:
        return super().to_python(value).strip()


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    def __init__(self, label: Any) -> None:
        super().__init__(label=label, required=False, widget=_FilesInput({"class": "tl-files"}))

    def clean(self, data: Any, initial: Any = None) -> list[File]:
        if len(data or ()) > MAX_FILES_PER_MESSAGE:
            raise forms.ValidationError(
                _("Choose at most %(count)d files.") % {"count": MAX_FILES_PER_MESSAGE}
            )
        chosen = filter(None, map(super().clean, data or ()))
        return [File(one.name, one.content_type or "", one.read()) for one in chosen]
