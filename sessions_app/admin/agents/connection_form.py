"""What the forms of agents and named models share: secrets that are never shown, nor sent elsewhere."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.agents.labels import BACKEND_TITLES, HELP, LABELS
from sessions_app.admin.common.forms import SAVED, Checkboxes, SecretInput, SecretTextarea, TenantOwnedForm
from sessions_app.models.agent import ADDRESS_FIELDS
from sessions_app.models.model_fields import MODEL_SECRETS, validate_api_key, validate_headers


class ConnectionForm(TenantOwnedForm):
    secrets: tuple[str, ...] = MODEL_SECRETS
    labels, help_texts = LABELS, HELP
    address_fields = ADDRESS_FIELDS

    api_key = forms.CharField(required=False, widget=SecretInput, validators=[validate_api_key])
    extra_headers = forms.CharField(required=False, widget=SecretTextarea)
    remove_secrets = Checkboxes(label=gettext_lazy("Remove"), required=False)

    class Meta:
        labels = LABELS
        help_texts = HELP

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.declared_fields.keys() - set(self._meta.fields or ()) | set(
            self._meta.exclude or ()
        ):
            self.fields.pop(name, None)
        self._saved = [name for name in self.secrets if self.instance.has(name)]
        for name in self.fields.keys() & self._saved:
            self.fields[name].widget.attrs["placeholder"] = SAVED
        if field := self.fields.get("remove_secrets"):
            removable = [name for name in self._saved if name not in (self._meta.exclude or ())]
            field.choices = [(name, LABELS[name]) for name in removable]  # type: ignore[attr-defined]
        self._explain()

    def _explain(self) -> None:
        for name in self.fields.keys() & self.labels.keys():
            self.fields[name].label, self.fields[name].help_text = self.labels[name], self.help_texts[name]
        if field := self.fields.get("backend"):
            field.choices = [(name, BACKEND_TITLES.get(name, title)) for name, title in field.choices]  # type: ignore[attr-defined]

    def clean_extra_headers(self) -> dict[str, str] | None:
        lines = [
            line.partition(":") for line in self.cleaned_data["extra_headers"].splitlines() if line.strip()
        ]
        if not all(colon for _name, colon, _value in lines):
            raise ValidationError(_("Each line needs a name, a colon and a value."))
        headers = {name.strip(): value.strip() for name, _colon, value in lines}
        validate_headers(headers)
        return headers or None

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        given = dict.fromkeys(values.get("remove_secrets", ()), "")
        given |= {name: values[name] for name in self.secrets if values.get(name) not in (None, "")}
        for field in [name for name in ADDRESS_FIELDS if name in self.changed_data][:1]:
            for name in self.instance.secrets_to_reenter(values.get("backend")) - given.keys():
                problem = _("%(field)s has changed, so enter the saved %(secret)s again, or remove it.") % {
                    "field": LABELS[field],
                    "secret": LABELS[name],
                }
                self.add_error(name if name in self.fields else "remove_secrets", problem)
        for name, value in given.items():
            setattr(self.instance, name, value)
        return values
