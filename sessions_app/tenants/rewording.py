"""Changing a tenant's own words for the texts that chat users see."""

import difflib
import secrets
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from rest_framework import serializers

from sessions_app.core.signals import language_changed
from sessions_app.core.text import one_line
from sessions_app.models.tenant import Tenant, Wording
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.audit import audit
from sessions_app.texts.catalogue import MENU, TEXTS
from sessions_app.texts.placeholders import checked

_MOST_PROBLEMS = 20


class Wordings(serializers.DictField):
    """Wordings by key. Null stands for the default."""

    child = serializers.CharField(allow_null=True)

    def run_child_validation(self, data: Mapping[Any, Any]) -> dict[str, str | None]:
        wordings: dict[str, str | None] = {}
        problems: dict[str, list[str]] = {}
        for name, typed in data.items():
            key = _key_from(str(name))
            try:
                if key not in TEXTS:
                    raise ValidationError(_no_such_text(key))
                if key in wordings:
                    raise ValidationError("This text is given twice.")
                wordings[key] = None if typed is None else checked(TEXTS[key], typed)
            except ValidationError as error:
                problems[key] = error.messages
            if len(problems) == _MOST_PROBLEMS:
                break
        if problems:
            raise serializers.ValidationError(problems)
        return wordings


def _key_from(typed: str) -> str:
    return one_line(typed, 80).lower().replace("-", "_").replace(" ", "_").replace(".", "_")


def _no_such_text(key: str) -> str:
    close = difflib.get_close_matches(key, TEXTS, n=3) or [one for one in TEXTS if key and key in one][:5]
    hint = f"Did you mean {', '.join(close)}? " if close else ""
    return f"There is no such text. {hint}The admin's Texts page and GET /api/v1/texts list them all."


@transaction.atomic
def reword(tenant: Tenant, wordings: Mapping[str, str | None], actor: str) -> list[str]:
    """Takes checked wordings, with None for the default. Returns the keys that changed."""
    row = Tenant.objects.filter(pk=tenant.pk)
    tenant.texts_version = row.select_for_update(no_key=True).get().texts_version
    with tenant_scope(tenant.pk):
        stored = dict(Wording.objects.values_list("key", "text"))
        changed = {key: text for key, text in wordings.items() if text != stored.get(key)}
        if not changed:
            return []
        Wording.objects.filter(key__in=changed).delete()
        Wording.objects.bulk_create(
            Wording(tenant=tenant, key=key, text=text) for key, text in changed.items() if text
        )
        tenant.texts_version = secrets.token_hex(8) if any((stored | changed).values()) else ""
        row.update(texts_version=tenant.texts_version)
        audit(actor, "reword", tenant, ", ".join(changed))
    if any(text.key in changed for text in MENU.texts):
        language_changed.send(Tenant, tenant=tenant)
    return list(changed)
