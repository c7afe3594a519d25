from typing import Any

from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext as _

from sessions_app.admin.common.base import TenantOwnedAdmin


class FormPerKindAdmin(TenantOwnedAdmin):
    """One field, such as the platform, decides which other fields show. Changing it reloads the page."""

    kind_field: str

    def kind_of(self, request: HttpRequest, row: Model | None) -> str:
        stored = getattr(row, self.kind_field, "")
        is_open = self.has_change_permission(
            request, row
        ) and self.kind_field not in self.get_readonly_fields(request, row)
        chosen = (request.POST or request.GET).get(self.kind_field) if is_open else None
        return chosen or stored

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {**super().get_changeform_initial_data(request), self.kind_field: self.kind_of(request, None)}

    def get_form(
        self, request: HttpRequest, obj: Model | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        form.chosen_kind = self.kind_of(request, obj)  # the class is made anew for each request
        if field := form.base_fields.get(self.kind_field):
            field.widget.attrs["data-reloads"] = _("This loads another form, without what you typed.")
            field.choices = [("", _("Select value")), *(choice for choice in field.choices if choice[0])]
        return form

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        form = context["adminform"].form
        if self.kind_field in form.fields and not form.is_bound:
            form.initial[self.kind_field] = self.kind_of(request, kwargs.get("obj"))
        return super().render_change_form(request, context, *args, **kwargs)
