"""What the admin's pages share: rights by tenant, hidden transcripts, panels and the audit log."""

import re
from typing import Any

from django.contrib.admin import ShowFacets, display
from django.contrib.admin.utils import unquote
from django.db.models import Model, QuerySet, TextField
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils import translation
from django.utils.translation import gettext_lazy
from unfold.paginator import InfinitePaginator
from unfold.widgets import UnfoldAdminTextareaWidget

from sessions_app.admin.common.actions import RowActionsAdmin
from sessions_app.admin.common.careful import CarefulAdmin
from sessions_app.admin.common.deleting import DeletingAdmin
from sessions_app.admin.common.display import list_url, page_url
from sessions_app.admin.common.figures import FigureListAdmin
from sessions_app.admin.common.filters import TenantFilter, TenantZoneAdmin
from sessions_app.admin.common.forms import TenantOwnedForm, TextArea, word_errors
from sessions_app.admin.common.scope import actor_of, may, visible_tenants, where_allowed
from sessions_app.admin.common.searching import SearchingAdmin
from sessions_app.models import AuditEntry, Tenant
from sessions_app.models.base import TenantOwned, without_erased
from sessions_app.models.fields import ExactJSONField
from sessions_app.tenants.audit import audit
from sessions_app.tenants.staff import Right

_LOOKUP_ENDING = re.compile(r"(__id)?(__(exact|isnull)|_from|_to)?\Z")


class StaffAdmin(SearchingAdmin, CarefulAdmin, DeletingAdmin, RowActionsAdmin):
    change_form_template = "admin/row.html"
    list_filter_submit = True
    list_per_page = 50
    list_disable_select_all = True
    show_facets = ShowFacets.NEVER
    formfield_overrides = {
        TextField: {"form_class": TextArea},
        ExactJSONField: {"widget": UnfoldAdminTextareaWidget({"rows": 3})},
    }

    view_rights: tuple[Right, ...] = (Right.VIEW,)
    change_rights: tuple[Right, ...] | None = (Right.MANAGE,)  # None for rows that nobody edits
    fixed_fields: tuple[str, ...] = ()  # set when the row is made
    link_filters: tuple[str, ...] = ()  # what other pages' links filter by, beside `list_filter`
    panel_template = ""  # shown above the fields
    panel_is_live = False
    folds_fields = False  # collapse the fields, because the panel shows most of them

    def panel_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {}

    def related_lists(self, row: Any) -> dict[str, str]:
        """URLs by link label."""
        return {}

    def audited_as(self, row: Any) -> str:
        with translation.override("en"):
            return str(row)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return may(Right.VIEW)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return may(*self.view_rights, row=obj)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.change_rights is not None and may(*self.change_rights, row=obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return StaffAdmin.has_change_permission(self, request)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return StaffAdmin.has_change_permission(self, request, obj)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        rows: QuerySet = super().get_queryset(request)
        return where_allowed(without_erased(rows), *self.view_rights)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        return None if "\x00" in object_id else super().get_object(request, object_id, from_field)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django allows filtering by any of the row's columns, which would let staff guess a hidden text."""
        filters = (one[0] if isinstance(one, tuple) else one for one in self.get_list_filter(request))
        allowed = {*self.link_filters, *(getattr(one, "parameter_name", one) for one in filters)}
        return _LOOKUP_ENDING.sub("", lookup, count=1) in allowed

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[Any, ...]:
        return (*self.readonly_fields, *self.fixed_fields) if obj else ()

    def get_urls(self) -> list[URLPattern]:
        live = [self.row_url("panel", self.panel_view, "panel")] if self.panel_is_live else []
        return [*live, *super().get_urls()]

    def panel_view(self, request: HttpRequest, row: Any) -> HttpResponse:
        return TemplateResponse(request, "admin/row_panel.html", self._page_context(request, row))

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        word_errors(context["adminform"].form)
        if kwargs.get("change") and (row := kwargs["obj"]):
            context |= self._page_context(request, row)
            context["live_url"] = page_url(row, "panel") if self.panel_is_live else ""
        return super().render_change_form(request, context, *args, **kwargs)

    def _page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {
            "row": row,
            "buttons": self.buttons_for(row),
            "related_lists": self.related_lists(row),
            "panel_template": self.panel_template,
            "may_read": may(Right.READ_TRANSCRIPTS, row=row),
            "may_operate": may(Right.OPERATE, row=row),
            **self.panel_context(request, row),
        }

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if (row := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return HttpResponseRedirect(list_url(AuditEntry, subject_id=row.pk))

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        audit(actor_of(request), "create", obj, self.audited_as(obj))

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        changed = [name for part in message for name in part.get("changed", {}).get("fields", ())]
        audit(
            actor_of(request),
            "change",
            obj,
            f"{self.audited_as(obj)}: {', '.join(changed)}".removesuffix(": "),
        )

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            audit(actor_of(request), "delete", row, self.audited_as(row))


class TenantOwnedAdmin(TenantZoneAdmin, StaffAdmin):
    form = TenantOwnedForm
    fixed_fields: tuple[str, ...] = ("tenant",)
    ordering: tuple[str, ...] = ("-pk",)  # ids begin with the time

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, "tenant_slug") if visible_tenants()[1:2].exists() else self.list_display

    @display(description=gettext_lazy("Tenant"))
    def tenant_slug(self, row: TenantOwned) -> str | None:
        return row.tenant.slug if row.tenant_id else None

    def get_list_filter(self, request: HttpRequest | None) -> Any:
        return (("tenant", TenantFilter), *self.list_filter)

    def get_list_select_related(self, request: HttpRequest) -> Any:
        return ("tenant", *(self.list_select_related or ()))

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        tenants = list(visible_tenants(*self.change_rights or ()).values_list("pk", flat=True)[:2])
        only = {"tenant": tenants[0]} if len(tenants) == 1 else {}
        return only | {name: request.GET[name] for name in ("tenant", "slug") if name in request.GET}

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        target = db_field.related_model
        if target is Tenant:
            kwargs["queryset"] = visible_tenants(*self.change_rights or ())
        elif issubclass(target, TenantOwned):
            kwargs["queryset"] = where_allowed(
                target.objects.select_related("tenant"), *self.change_rights or ()
            )
        field = super().formfield_for_foreignkey(db_field, request, **kwargs)
        if field and issubclass(target, TenantOwned):
            field.label_from_instance = lambda row: f"{row} ({row.tenant.slug})"
        return field

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and db_field.is_relation:  # without the links that edit the other row in a pop-up
            field.widget = getattr(field.widget, "widget", field.widget)
        return field


class RecordAdmin(FigureListAdmin, TenantOwnedAdmin):
    """Read-only pages for rows that the services write under locks. An edit could break a chat's order."""

    change_rights = None
    paginator = InfinitePaginator  # counting a large table takes longer than the rest of the page
    show_full_result_count = False
    transcript_fields: tuple[str, ...] = ()

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        own = [field.name for field in self.opts.concrete_fields if field.editable and not field.primary_key]
        names = self.fields or (self.opts.pk.name, "created_at", *own, *self.readonly_fields)
        hidden = () if may(Right.READ_TRANSCRIPTS, row=obj) else self.transcript_fields
        return [name for name in names if name not in (*hidden, "woken_at")]

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[Any, ...]:
        return tuple(self.get_fields(request, obj))
