from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rest_framework import serializers
from unfold.paginator import InfinitePaginator

from cron_app import jobs
from cron_app.models import Job, Run
from cron_app.origins import Origin
from cron_app.runs.firing import run_now
from cron_app.schedules.wording import in_words, time_in_words
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import RecordAdmin, TenantOwnedAdmin
from sessions_app.admin.common.display import badge_column, list_url, said
from sessions_app.admin.common.forms import TenantOwnedForm
from sessions_app.admin.common.scope import actor_of, may, where_allowed
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import flatten_errors
from sessions_app.tenants.staff import Right

_NEXT_RUNS = 5
_SETTINGS = tuple(jobs.JobFields().fields)


class JobForm(TenantOwnedForm):
    """`cron_app.jobs` saves the job, under its lock. To validate, the form saves it and rolls back."""

    class Meta:
        labels = {
            "tenant": gettext_lazy("Tenant"),
            "chat": gettext_lazy("Chat"),
            "agent": gettext_lazy("Agent"),
            "deliver": gettext_lazy("Deliver"),
            "schedule": gettext_lazy("Schedule"),
            "text": gettext_lazy("Text"),
            "prompt": gettext_lazy("Prompt"),
            "timezone": gettext_lazy("Time zone"),
            "repeat": gettext_lazy("Repeat"),
            "max_late_minutes": gettext_lazy("Max late minutes"),
        }
        help_texts = {
            "chat": gettext_lazy("Where it writes. Search by the name of the person or the group."),
            "agent": gettext_lazy("Only for a local job with no chat. In a chat, that chat's agent runs it."),
            "deliver": gettext_lazy("Origin sends the result to the chat. Local only keeps it with the run."),
            "schedule": gettext_lazy("As in: in 20m, tomorrow 9am, every 2h, or 0 9 * * 1-5"),
            "text": gettext_lazy("Sent to the chat unchanged. Give this or a prompt."),
            "prompt": gettext_lazy("A task for the agent, whose answer is sent to the chat."),
            "timezone": gettext_lazy(
                "The schedule's times of day are in this zone, such as Europe/Berlin. Empty means the "
                "chat's, or else the tenant's."
            ),
            "repeat": gettext_lazy("Finish after this many runs. Empty means no limit."),
            "max_late_minutes": gettext_lazy(
                "A run that is later than this is recorded as missed. Empty means no limit."
            ),
        }

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if not self.errors:
            try:
                with transaction.atomic():
                    self.save_job(actor="")
                    transaction.set_rollback(True)
            except WrongState as error:
                raise ValidationError(error.detail) from None
            except (ValidationError, serializers.ValidationError) as error:
                for path, message in flatten_errors(serializers.as_serializer_error(error)):
                    self.add_error(str(path[0]) if path and path[0] in self.fields else None, message)
        return values

    def save_job(self, actor: str) -> Job:
        typed, is_new = self.cleaned_data, self.instance._state.adding
        changed = {*self.changed_data, "text", "prompt"}
        given = {name: typed[name] for name in _SETTINGS if name in changed and typed[name] != ""}
        values = {"text": "", **jobs.JobFields.read(given), "deliver": typed["deliver"]}
        if "chat" in changed and not typed["chat"]:
            raise ValidationError(
                {"chat": _("A job keeps its chat. To send nothing there, deliver locally.")}
            )
        origin = Origin.of(typed["chat"]) if "chat" in changed else None
        if not is_new:
            if not typed["timezone"]:
                chat = typed["chat"]
                values["timezone"] = chat.zone_name if chat else self.instance.tenant.timezone
            if "timezone" in values and "schedule" not in values:
                jobs.keep_time_of_day(self.instance.pk, values["timezone"])
            return jobs.change_job(self.instance.pk, values, origin, jobs.read_as_person)
        if not (origin or typed["agent"]):
            raise ValidationError({"chat": _("Choose a chat, or for a local job an agent.")})
        if origin and typed["agent"] not in (None, origin.chat.agent):
            problem = _("This chat's jobs are run by its agent, %(agent)s. Leave this empty, or the chat.")
            raise ValidationError({"agent": problem % {"agent": origin.chat.agent}})
        return jobs.create_job(
            Job(tenant=typed["tenant"], agent=typed["agent"], created_by=actor),
            values,
            origin,
            jobs.read_as_person,
        )


def _is(*states: Job.State) -> Callable[[Job], bool]:
    return lambda job: job.state in states


@admin.register(Job)
class JobAdmin(TenantOwnedAdmin):
    form = JobForm
    change_rights = (Right.OPERATE, Right.READ_TRANSCRIPTS)
    list_display = (
        "__str__",
        "what",
        "chat",
        "when",
        "next_run",
        badge_column("state"),
    )
    list_filter = ("state",)
    list_select_related = ("chat",)
    search_fields = ("=id", "text", "prompt")
    autocomplete_fields = ("chat",)
    fixed_fields = ("tenant", "agent")
    paginator, show_full_result_count = InfinitePaginator, False
    panel_template, panel_is_live = "admin/job.html", True
    searches_transcripts = True

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        hidden = () if may(Right.READ_TRANSCRIPTS, row=obj) else ("text", "prompt")
        return ("tenant", "chat", "agent", "deliver", *(name for name in _SETTINGS if name not in hidden))

    def search_text(self, request: HttpRequest, rows: QuerySet, typed: str) -> Any:
        return super().search_text(request, where_allowed(rows, Right.READ_TRANSCRIPTS), typed)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "agent":
            kwargs["required"] = False
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # a cancelled job stays visible

    def save_model(self, request: HttpRequest, obj: Job, form: Any, change: bool) -> None:
        obj.pk = form.save_job(actor_of(request)).pk

    @admin.display(description=gettext_lazy("What"))
    def what(self, job: Job) -> str:
        return said(job, job.excerpt)

    @admin.display(description=gettext_lazy("When"))
    def when(self, job: Job) -> str:
        return in_words(job.timing)

    @admin.display(description=gettext_lazy("Next run"))
    def next_run(self, job: Job) -> str | None:
        return time_in_words(job.due_at, job.timezone) if job.due_at else None

    def related_lists(self, row: Job) -> dict[str, str]:
        return {_("All runs"): list_url(Run, job__id__exact=row.pk)}

    def panel_context(self, request: HttpRequest, row: Job) -> dict[str, Any]:
        row = Job.objects.get(pk=row.pk)  # an invalid form has left its values on `row`
        upcoming, at = [], row.due_at
        for _run in range(min(_NEXT_RUNS, row.repeat - row.run_count if row.repeat else _NEXT_RUNS)):
            if at:
                upcoming.append(time_in_words(at, row.timezone))
                at = row.timing.next_after(at, row.timezone)
        return {
            "when": self.when(row),
            "upcoming": upcoming,
            "runs": row.runs.order_by("-scheduled_for")[:10],
        }

    @RowAction(gettext_lazy("Run now"), "play_arrow", when=_is(*Job.LIVE, Job.State.FINISHED), in_bulk=True)
    def run_now(self, request: HttpRequest, job: Job) -> str:
        run_now(job.pk, actor_of(request))
        return _("The run has started.")

    @RowAction(gettext_lazy("Pause"), "pause", when=_is(Job.State.ACTIVE), in_bulk=True)
    def pause(self, request: HttpRequest, job: Job) -> str:
        jobs.pause_job(job.pk, actor_of(request))
        return _("Paused.")

    @RowAction(gettext_lazy("Resume"), "resume", when=_is(Job.State.PAUSED), in_bulk=True)
    def resume(self, request: HttpRequest, job: Job) -> str:
        jobs.resume_job(job.pk, actor_of(request))
        return _("Resumed.")

    @RowAction(
        gettext_lazy("Cancel"),
        "cancel",
        when=_is(*Job.LIVE),
        confirm=gettext_lazy("A cancelled job cannot be resumed."),
        in_bulk=True,
        is_dangerous=True,
    )
    def cancel(self, request: HttpRequest, job: Job) -> str:
        jobs.cancel_job(job.pk, actor_of(request))
        return _("Cancelled.")


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = (
        "scheduled_for",
        "job",
        badge_column("status"),
        badge_column("delivery_state"),
        "cause",
        "actor",
    )
    list_filter = ("status", "delivery_state", "late")
    list_select_related = ("job",)
    link_filters = ("job",)
    transcript_fields = ("output",)
