from datetime import datetime
from typing import Any

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import TenantOwnedAdmin
from sessions_app.admin.common.display import page_url
from sessions_app.admin.common.forms import Checkboxes, TenantOwnedForm
from sessions_app.admin.common.once import as_outcome
from sessions_app.admin.common.vocabulary import lazy_word, word
from sessions_app.models import ApiKey
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.api_keys import assign_key, generate_key, revoke
from sessions_app.tenants.staff import Right


class ApiKeyForm(TenantOwnedForm):
    scopes = Checkboxes(
        label=gettext_lazy("Scopes"),
        choices=[
            (scope.value, lazy_word("everything") if scope is Scope.ALL else scope.value) for scope in Scope
        ],
        help_text=gettext_lazy("Writing includes reading."),
    )

    def clean_expires_at(self) -> datetime | None:
        moment: datetime | None = self.cleaned_data["expires_at"]
        if moment and moment <= timezone.now():
            raise ValidationError(_("This is in the past. Leave it empty for a key that does not expire."))
        return moment

    def clean(self) -> dict[str, Any]:
        """Django skips a constraint that names a field which the form lacks."""
        values = super().clean()
        if ApiKey.objects.filter(
            tenant=values.get("tenant"), name=values.get("name"), revoked_at=None
        ).exists():
            self.add_error("name", _("Another key has this name."))
        return values


@admin.register(ApiKey)
class ApiKeyAdmin(TenantOwnedAdmin):
    form = ApiKeyForm
    list_display = ("name", "hint", "allows", "created_at", "expires_at", "revoked_at")
    readonly_fields = ("hint", "allows", "created_at", "revoked_at")

    @admin.display(description=lazy_word("allows"))
    def allows(self, key: ApiKey) -> str:
        return word("everything") if Scope.ALL in key.scopes else ", ".join(key.scopes)

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        return ("tenant", "name", "expires_at", *(self.readonly_fields if obj else ("scopes",)))

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False  # revoked keys are kept, since the audit log names them

    @RowAction(
        gettext_lazy("Revoke"),
        "block",
        (Right.MANAGE,),
        lambda key: not key.revoked_at,
        confirm=gettext_lazy(
            "Every program and socket that uses a revoked key stops at once. It cannot be undone."
        ),
        affects=lambda key: {ApiKey._meta.verbose_name_plural: int(not key.revoked_at)},
        in_bulk=True,
        is_dangerous=True,
    )
    def revoke(self, request: HttpRequest, key: ApiKey) -> str:
        revoke(key)
        return _("Revoked.")

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        request.generated_key = key = generate_key()  # type: ignore[attr-defined]
        assign_key(obj, key)
        obj.save()

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: Any = None) -> HttpResponse:
        # Shown on its own page, because a flash message would put the key in a cookie.
        context = self.admin_site.each_context(request) | {
            "title": _("API key %(name)s") % {"name": obj},
            "key": request.generated_key,  # type: ignore[attr-defined]
        }
        return as_outcome(TemplateResponse(request, "admin/api_key_created.html", context), page_url(obj))
