"""The page on which a tenant's owners reword what chat users see."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from sessions_app.admin.common.base import RecordAdmin, StaffAdmin
from sessions_app.admin.common.careful import CarefulForm
from sessions_app.admin.common.display import list_url, page_url
from sessions_app.admin.common.scope import actor_of, visible_tenants
from sessions_app.admin.common.sentences import worded
from sessions_app.models import Tenant
from sessions_app.models.tenant import Wording
from sessions_app.tenants.rewording import reword
from sessions_app.texts.catalogue import GROUPS, TEXTS
from sessions_app.texts.placeholders import checked
from sessions_app.texts.samples import preview
from sessions_app.texts.showing import shown_to
from sessions_app.texts.speaking import speaking_for, wordings_of
from sessions_app.texts.text import Text


class WordingField(forms.Field):
    """Empty stands for the default."""

    def __init__(self, text: Text) -> None:
        super().__init__(required=False)
        self._text = text

    def to_python(self, value: Any) -> str:
        return (value or "").replace("\r\n", "\n").strip()

    def clean(self, value: Any) -> str | None:
        try:
            return checked(self._text, typed) if (typed := self.to_python(value)) else None
        except ValidationError as error:
            raise ValidationError(worded(error.messages[0])) from None


class TextsForm(CarefulForm):
    class Meta:
        model = Tenant
        fields = ()

    def __init__(self, request: HttpRequest, tenant: Tenant) -> None:
        stored = dict.fromkeys(TEXTS, "") | dict(wordings_of(tenant))
        super().__init__(request.POST if request.method == "POST" else None, instance=tenant, initial=stored)
        self.fields = {key: WordingField(text) for key, text in TEXTS.items()}
        self.page, self.question_for = f"{request.user.pk} {request.path}", lambda form: ""


@admin.register(Wording)
class WordingAdmin(RecordAdmin):
    """What has been reworded, across tenants. It is changed on the tenant's page."""

    list_display = ("key", "text", "created_at")
    search_fields = ("key", "text")

    def related_lists(self, row: Wording) -> dict[str, str]:
        return {_("Texts"): page_url(row.tenant, "texts")}


class TextsAdmin(StaffAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            path("texts/", self.admin_site.admin_view(self.own_texts_view), name="texts"),
            self.row_url("texts/preview", self.text_preview_view, "text_preview"),
            self.row_url("texts", self.texts_view, "texts"),
            *super().get_urls(),
        ]

    def own_texts_view(self, request: HttpRequest) -> HttpResponse:
        """For the sidebar. Whoever has several tenants chooses one from their list."""
        tenants = list(visible_tenants()[:2])
        return HttpResponseRedirect(page_url(tenants[0], "texts") if len(tenants) == 1 else list_url(Tenant))

    def texts_view(self, request: HttpRequest, tenant: Tenant) -> HttpResponse:
        may_change = self.has_change_permission(request, tenant)
        if request.method != "POST":
            return self._texts_page(request, TextsForm(request, tenant), may_change)
        if not may_change:
            raise PermissionDenied
        with transaction.atomic():
            form = TextsForm(request, Tenant.objects.select_for_update(no_key=True).get(pk=tenant.pk))
            if form.is_valid():
                typed = {key: form.cleaned_data[key] for key in form.changed_data}
                changed = reword(form.instance, typed, actor_of(request))
                self.message_user(request, _("Texts changed: %(count)d.") % {"count": len(changed)})
                return HttpResponseRedirect(request.path)
        return self._texts_page(request, form, may_change)

    def _texts_page(self, request: HttpRequest, form: TextsForm, may_change: bool) -> HttpResponse:
        tenant = form.instance
        shown = {one.text.key: one for one in shown_to(tenant, TEXTS.values())}
        groups = [
            {
                "title": group.title,
                "rows": [(shown[text.key], form[text.key]) for text in group.texts],
                "reworded": sum(shown[text.key].wording is not None for text in group.texts),
                "is_open": group is GROUPS[0] or any(text.key in form.errors for text in group.texts),
            }
            for group in GROUPS
        ]
        context = {
            **self.admin_site.each_context(request),
            "title": _("Texts"),
            "opts": self.opts,
            "original": tenant,
            "form": form,
            "groups": groups,
            "may_change": may_change,
            "preview_url": page_url(tenant, "text_preview"),
        }
        return TemplateResponse(request, "admin/texts.html", context)

    def text_preview_view(self, request: HttpRequest, tenant: Tenant) -> JsonResponse:
        """It changes nothing. A long wording would not fit a URL, so it comes by POST."""
        if (text := TEXTS.get(request.POST.get("key", ""))) is None:
            raise Http404
        try:
            wording = WordingField(text).clean(request.POST.get("text"))
        except ValidationError as error:
            return JsonResponse({"preview": "", "problem": error.messages[0]})
        with speaking_for(tenant):
            return JsonResponse({"preview": preview(tenant, text, wording), "problem": ""})
