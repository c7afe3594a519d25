"""What the admin's pages share."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest

from sessions_app.admin.scope import visible_tenants
from sessions_app.models import Tenant
from sessions_app.models.base import TenantOwned


class TenantFilter(admin.RelatedFieldListFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(tenant.pk, str(tenant)) for tenant in visible_tenants().order_by("slug")]


class TenantOwnedForm(forms.ModelForm):
    def clean(self) -> dict[str, Any]:
        super().clean()
        tenant = self.cleaned_data.get("tenant")
        tenant_id = tenant.pk if tenant else self.instance.tenant_id
        for name, value in list(self.cleaned_data.items()):
            if isinstance(value, TenantOwned) and value.tenant_id != tenant_id:
                self.add_error(name, "This belongs to another tenant.")
        return self.cleaned_data

    def require_again_if_moved(self, url_field: str, *secrets: str) -> None:
        """Otherwise whoever may edit the URL could have a saved secret sent to a server of their own."""
        if self.instance._state.adding or url_field not in self.changed_data:
            return
        for name in secrets:
            if getattr(self.instance, f"encrypted_{name}") and self.cleaned_data.get(name, True) in (
                None,
                "",
            ):
                self.add_error(name, f"{self[url_field].label} has changed, so enter this again.")


class SecretInput(forms.PasswordInput):
    """Never shows a value, not even after a failed save."""

    def __init__(self) -> None:
        super().__init__({"autocomplete": "new-password", "class": "vLargeTextField"})


class FixedFieldsAdmin(admin.ModelAdmin):
    fixed_fields: tuple[str, ...] = ()  # set when the row is made

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        return (*self.readonly_fields, *self.fixed_fields) if obj else ()


class TenantOwnedAdmin(FixedFieldsAdmin):
    form = TenantOwnedForm
    fixed_fields: tuple[str, ...] = ("tenant",)
    ordering = ("-created_at",)
    show_full_result_count = False

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, "tenant")

    def get_list_filter(self, request: HttpRequest) -> Any:
        return (("tenant", TenantFilter), *self.list_filter)

    def get_list_select_related(self, request: HttpRequest) -> Any:
        return ("tenant", *(self.list_select_related or ()))  # type: ignore[misc]

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        names = super().get_fields(request, obj)
        if obj and not self.has_change_permission(request, obj):
            # A read-only page has no place for write-only fields.
            return [name for name in names if name not in self.form.declared_fields]
        return names

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return super().get_search_results(request, queryset, search_term.replace("\x00", ""))

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Tenant:
            kwargs["queryset"] = visible_tenants()
        field = super().formfield_for_foreignkey(db_field, request, **kwargs)
        if field and issubclass(db_field.related_model, TenantOwned):
            field.queryset = field.queryset.select_related("tenant")  # type: ignore[union-attr]
            field.label_from_instance = lambda row: f"{row} ({row.tenant})"  # type: ignore[method-assign,assignment]
        return field


class ReadOnly:
    """For what the services write under locks. An edit here could break the order of a chat."""

    def has_add_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


class RecordAdmin(ReadOnly, TenantOwnedAdmin):
    pass


class RecordInline(ReadOnly, admin.TabularInline):
    show_change_link = True
