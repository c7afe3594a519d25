from celery import shared_task

from cron_app.models import Job, Run
from cron_app.runs.firing import fire
from cron_app.runs.outcomes import ADVANCE_TASK, advance
from sessions_app.scoping import tenant_scope
from sessions_app.waking import wake_overdue


@shared_task
def fire_job(tenant_id: str, job_id: str) -> None:
    with tenant_scope(tenant_id):
        fire(job_id)


@shared_task
def advance_run(tenant_id: str, run_id: str) -> None:
    with tenant_scope(tenant_id):
        advance(run_id)


@shared_task
def sweep_jobs() -> None:
    wake_overdue(Job.objects.all(), "cron_app.tasks.fire_job", "pk")


@shared_task
def sweep_runs() -> None:
    wake_overdue(Run.objects.all(), ADVANCE_TASK, "pk")
