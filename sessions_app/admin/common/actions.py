"""Buttons on a row's page. Each is a POST, needs its rights in that row's tenant, and is audited."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import getmembers
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseNotAllowed,
    HttpResponseRedirect,
)
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.functional import cached_property
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from unfold.admin import ModelAdmin

from sessions_app.admin.common.display import page_url
from sessions_app.admin.common.scope import actor_of, may
from sessions_app.admin.common.sentences import worded
from sessions_app.core.errors import NotAllowed, WrongState
from sessions_app.tenants.audit import audit
from sessions_app.tenants.staff import Right
from sessions_app.usage.budgets import BudgetExhausted

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise as StrOrPromise


class Caution(str):
    """What an action returns when it was carried out, but has not done what was hoped."""


@dataclass(frozen=True)
class RowAction:
    """Makes an admin method a button.

    The method takes the request, the row and the form's fields, and returns a message for the user or a
    response. To fail, it raises one of the exceptions that `_perform` catches.
    """

    do_not_call_in_templates = True

    label: "StrOrPromise"
    icon: str
    rights: tuple[Right, ...] = (Right.OPERATE,)
    when: Callable[[Any], object] = lambda row: True  # whether it applies; the service checks again
    confirm: "StrOrPromise" = ""  # a warning to confirm before the action runs
    affects: Callable[[Any], dict[Any, int]] | None = None  # counts to show with it, by label
    form: type[forms.Form] = forms.Form
    form_options: Callable[[Any], dict[str, Any]] = lambda row: {}
    subject: Callable[[Any], object] = str  # what the page that asks calls the row
    submit_label: "StrOrPromise" = ""  # where it differs from `label`
    in_bulk: bool = False
    is_dangerous: bool = False
    has_button: bool = True

    def __call__(self, method: Callable[..., Any]) -> Callable[..., Any]:
        method.row_action = self  # type: ignore[attr-defined]
        return method


class RowActionsAdmin(ModelAdmin):
    @cached_property
    def row_actions(self) -> dict[str, RowAction]:
        marked = getmembers(type(self), lambda member: hasattr(member, "row_action"))
        in_order = sorted(
            marked, key=lambda found: (found[1].row_action.is_dangerous, found[1].__code__.co_firstlineno)
        )
        return {name: method.row_action for name, method in in_order}

    def get_urls(self) -> list[URLPattern]:
        return [self.row_url("do/<slug:name>", self.action_view, "do"), *super().get_urls()]

    def row_url(self, route: str, view: Callable[..., HttpResponseBase], name: str) -> URLPattern:
        """A URL under a row's page. `view` gets the row; a user who may not see the row gets 404."""

        def with_row(request: HttpRequest, object_id: str, **arguments: str) -> Any:
            row = self.get_object(request, unquote(object_id))
            if row is None:
                raise Http404
            return view(request, row, **arguments)

        full_name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        guarded: Callable[..., HttpResponseBase] = self.admin_site.admin_view(with_row)
        return path(f"<path:object_id>/{route}/", guarded, name=full_name)

    def buttons_for(self, row: Any) -> list[dict[str, Any]]:
        return [
            {"action": action, "url": page_url(row, "do", name)}
            for name, action in self.row_actions.items()
            if action.has_button and may(*action.rights, row=row) and action.when(row)
        ]

    def action_view(self, request: HttpRequest, row: Any, name: str) -> HttpResponseBase:
        if (action := self.row_actions.get(name)) is None:
            raise Http404
        if not may(*action.rights, row=row):
            raise PermissionDenied
        if request.method not in ("GET", "HEAD", "POST"):
            return HttpResponseNotAllowed(["GET", "HEAD", "POST"])
        sent = (request.POST, request.FILES) if request.method == "POST" else ()
        form = action.form(*sent, **action.form_options(row))
        if form.is_valid():
            try:
                outcome = self._perform(request, row, name, form.cleaned_data)
            except _Declined as declined:
                if form.fields:  # so that what was typed is not lost
                    form.add_error(None, str(declined))
                else:
                    self.message_user(request, str(declined), messages.ERROR)
                    return _back(request, row)
            else:
                if isinstance(outcome, HttpResponseBase):
                    return outcome
                self.message_user(request, outcome, _level_of(outcome))
                return _back(request, row)
        return self._ask(
            request, action, [row], form=form, original=row, back=next_url(request) or page_url(row)
        )

    def _ask(self, request: HttpRequest, action: RowAction, rows: list[Any], **more: Any) -> TemplateResponse:
        affected = Counter[Any]()
        for row in rows:
            affected.update(action.affects(row) if action.affects else {})
        context: dict[str, Any] = {"title": action.label, "opts": self.opts, "action": action, "rows": rows}
        context["subjects"] = [action.subject(row) for row in rows]
        context |= {"affected": dict(affected), **self.admin_site.each_context(request), **more}
        return TemplateResponse(request, "admin/row_action.html", context)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        offered = {
            name: (partial(RowActionsAdmin._perform_in_bulk, name=name), name, action.label)
            for name, action in self.row_actions.items()
            if action.in_bulk and may(*action.rights)
        }
        return offered | dict(super().get_actions(request))

    def _perform_in_bulk(self, request: HttpRequest, chosen: QuerySet, name: str) -> HttpResponse | None:
        action = self.row_actions[name]
        rows = list(
            chosen.order_by("created_at", "pk")[: self.list_per_page]
        )  # so that answers keep their order
        if action.confirm and "confirmed" not in request.POST:
            return self._ask(request, action, rows, bulk_action=name, back=request.get_full_path())
        for row in rows:
            try:
                if not may(*action.rights, row=row):
                    raise _Declined(_("Your role in its tenant does not allow this."))
                outcome = self._perform(request, row, name, {})
                self.message_user(request, f"{row}: {outcome}", _level_of(outcome))
            except _Declined as declined:
                self.message_user(request, f"{row}: {declined}", messages.ERROR)
        return None

    def _perform(self, request: HttpRequest, row: Any, name: str, values: dict[str, Any]) -> Any:
        if not (action := self.row_actions[name]).when(row):
            raise _Declined(
                _("Nothing was done: “%(action)s” does not apply to it now.") % {"action": action.label}
            )
        try:
            outcome = getattr(self, name)(request, row, **values)
        except (WrongState, NotAllowed, BudgetExhausted) as error:
            raise _Declined(worded(error)) from None
        except ValidationError as error:
            raise _Declined(worded(" ".join(error.messages))) from None
        except ObjectDoesNotExist:
            raise _Declined(_("It has just been deleted.")) from None
        audit(actor_of(request), name.rstrip("_"), row)
        return outcome


class _Declined(Exception):
    pass


def _level_of(outcome: object) -> int:
    return messages.WARNING if isinstance(outcome, Caution) else messages.SUCCESS


def next_url(request: HttpRequest) -> str:
    """The page that the user came from, if the link or the form names one of ours."""
    wanted = request.POST.get("next") or request.GET.get("next", "")
    is_ours = wanted.startswith("/admin/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and wanted.isprintable() else ""


def _back(request: HttpRequest, row: Any) -> HttpResponseRedirect:
    return HttpResponseRedirect(next_url(request) or page_url(row))
