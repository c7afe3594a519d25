"""What a chat is told about its jobs, in the active language."""

from channels_app.deliveries.outbox import ChannelOutbox
from channels_app.deliveries.routes import reach_warning
from cron_app.models import Job
from cron_app.schedules.wording import in_words, time_in_words
from sessions_app.texts.speaking import say


def describe(job: Job) -> str:
    about = {"number": job.number, "what": job.excerpt, "schedule": in_words(job.timing)}
    if job.due_at:
        return say("job_active", **about, time=time_in_words(job.due_at, job.timezone))
    if job.state == Job.State.PAUSED:
        return say("job_paused", **about)
    if job.state == Job.State.CANCELLED:
        return say("job_cancelled", **about)
    return say("job_finished", **about)


def confirmation(job: Job) -> str:
    lines = [say("job_scheduled", job=describe(job))]
    if job.repeat and not job.timing.is_once:
        lines.append(say("job_run_count", count=job.repeat))
    return "\n".join(filter(None, (*lines, delivery_warning(job))))


def delivery_warning(job: Job) -> str:
    return reach_warning(job.chat) if job.chat and job.deliver == Job.Deliver.ORIGIN else ""


def tell_chat(job: Job, notice: str) -> None:
    """The caller holds the chat's lock. A local job never speaks in its chat."""
    if job.chat and job.deliver == Job.Deliver.ORIGIN:
        ChannelOutbox().draft_unasked_notice(job.chat, notice).post_to(job.thread_id, job.reply_to)
