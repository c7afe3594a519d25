from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from rest_framework import serializers

from cron_app import jobs
from cron_app.models import Job, Run
from cron_app.origins import Origin
from cron_app.runs.firing import run_now
from cron_app.schedules.wording import in_words
from sessions_app.admin.base import RecordAdmin, TenantOwnedAdmin, TenantOwnedForm
from sessions_app.clock import local_time
from sessions_app.errors import WrongState
from sessions_app.validation import flatten_errors

_SETTINGS = tuple(jobs.JobFields().fields)


class JobForm(TenantOwnedForm):
    """The services do the saving, under the job's lock. The form tries them out and rolls back."""

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if not self.errors:
            try:
                with transaction.atomic():
                    self.carry_out(actor="")
                    transaction.set_rollback(True)
            except WrongState as error:
                raise ValidationError(error.detail) from None
            except (ValidationError, serializers.ValidationError) as error:
                for path, message in flatten_errors(serializers.as_serializer_error(error)):
                    self.add_error(str(path[0]) if path and path[0] in self.fields else None, message)
        return values

    def carry_out(self, actor: str) -> Job:
        typed, is_new = self.cleaned_data, self.instance._state.adding
        changed = {*self.changed_data, "text", "prompt"}
        given = {name: typed[name] for name in _SETTINGS if name in changed and typed[name] != ""}
        values = {"text": "", **jobs.JobFields.read(given), "deliver": typed["deliver"]}
        if "chat" in changed and not typed["chat"]:
            raise ValidationError({"chat": "A job keeps its chat. To send nothing there, deliver locally."})
        origin = Origin.of(typed["chat"]) if "chat" in changed else None
        if not is_new:
            return jobs.change_job(self.instance.pk, values, origin)
        if not (origin or typed["agent"]):
            raise ValidationError({"chat": "Choose a chat, or for a local job an agent."})
        return jobs.create_job(
            Job(tenant=typed["tenant"], agent=typed["agent"], created_by=actor), values, origin
        )


def _action(service: Callable[[str, str], object], description: str) -> Any:
    def act(model_admin: admin.ModelAdmin, request: HttpRequest, queryset: QuerySet[Job]) -> None:
        for job in queryset:
            try:
                service(job.pk, _actor(request))
            except WrongState as error:
                model_admin.message_user(request, f"{job}: {error.detail}", messages.WARNING)

    act.__name__ = service.__name__
    return admin.action(act, description=description, permissions=["change"])


def _actor(request: HttpRequest) -> str:
    return f"staff {request.user.get_username()}"


@admin.register(Job)
class JobAdmin(TenantOwnedAdmin):
    form = JobForm
    list_display = ("__str__", "chat", "when", "next_run", "state")
    list_filter = ("state",)
    list_select_related = ("chat",)
    search_fields = ("=id", "text", "prompt")
    raw_id_fields = ("chat",)
    readonly_fields = ("thread_id", "when", "next_run", "state", "state_cause", "state_actor", "created_by")
    fixed_fields = ("tenant", "agent")
    actions = (
        _action(run_now, "Run now"),
        _action(jobs.pause_job, "Pause"),
        _action(jobs.resume_job, "Resume"),
        _action(jobs.cancel_job, "Cancel"),
    )

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("tenant", "chat", "agent", "deliver", *_SETTINGS, *(self.readonly_fields if obj else ()))

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "agent":
            kwargs |= {"required": False, "help_text": "Only for a local job with no chat."}
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # a cancelled job stays visible

    def save_model(self, request: HttpRequest, obj: Job, form: Any, change: bool) -> None:
        obj.pk = form.carry_out(_actor(request)).pk

    def when(self, job: Job) -> str:
        return in_words(job.timing)

    def next_run(self, job: Job) -> str:
        return local_time(job.due_at, job.timezone) if job.due_at else ""


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ("scheduled_for", "job", "status", "late", "delivery_state", "cause", "actor")
    list_filter = ("status", "delivery_state", "late")
    list_select_related = ("job",)
