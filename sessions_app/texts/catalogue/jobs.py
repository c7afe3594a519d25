from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LINE, Group, Text

GROUPS = [
    Group(
        _("Reminders and jobs"),
        [
            Text(
                "job_scheduled", _("Scheduled. %(job)s"), _("A reminder or job has been made"), needs=("job",)
            ),
            Text("job_run_count", _("Runs in all: %(count)d."), _("Added if it ends after a number of runs")),
            Text(
                "job_this_week",
                _("That is this week. If you meant the week after, cancel it and send the date."),
                _("Added if “next” was taken to mean this week"),
            ),
            Text(
                "job_send_window",
                _(
                    "I can write here only within %(hours)d hours of your last message, and only %(messages)d"
                    " times. Anything beyond that waits until you next write."
                ),
                _("Added where the platform limits when a bot may write"),
            ),
            Text(
                "job_reply_only",
                _("I cannot write here unprompted, so the message may wait until you next write."),
                _("Added where the platform takes only replies"),
            ),
            Text(
                "job_active",
                _("Job %(number)d “%(what)s”: %(schedule)s, next at %(time)s"),
                _("One job, in /jobs and in job_scheduled"),
                LINE,
                needs=("number",),
            ),
            Text(
                "job_paused",
                _("Job %(number)d “%(what)s”: %(schedule)s, paused"),
                _("A paused job, in /jobs"),
                LINE,
                needs=("number",),
            ),
            Text(
                "job_cancelled",
                _("Job %(number)d “%(what)s”: cancelled"),
                _("A job has been cancelled"),
                LINE,
            ),
            Text("job_finished", _("Job %(number)d “%(what)s”: finished"), _("A job has no more runs"), LINE),
            Text(
                "job_missed",
                _("Job %(number)d “%(what)s” was due at %(time)s and was missed."),
                _("A job's time passed while nothing was running"),
            ),
            Text("job_failed", _("Sorry, job %(number)d “%(what)s” failed."), _("A job's last run failed")),
            Text(
                "job_keeps_failing",
                _(
                    "Job %(number)d “%(what)s” keeps failing, so I paused it. Send /jobs resume %(number)d to"
                    " go on."
                ),
                _("A job is paused after several failures"),
                needs=("number",),
            ),
            Text(
                "job_runs_limit",
                _(
                    "Job %(number)d did not run: its creator has reached the limit of %(limit)d runs a day. "
                    "None of their jobs that need the model will run until %(time)s. Reminders still come."
                ),
                _("A job's creator has used up the day's runs"),
            ),
            Text(
                "job_chat_runs_limit",
                _("Job %(number)d is paused, since this chat has reached its limit for today. See /jobs."),
                _("A web chat's job is paused at the daily limit"),
            ),
            Text(
                "job_limit_chat",
                _("This chat has reached its limit of %(limit)d jobs."),
                _("The chat has no room for another job"),
            ),
            Text(
                "job_limit_person",
                _(
                    "You have reached the limit of %(limit)d jobs across your chats, so I made no more. Send "
                    "/jobs to see this chat's, and cancel one."
                ),
                _("The person has no room for another job"),
            ),
            Text(
                "job_not_scheduled",
                _("A job could not be scheduled. %(problem)s"),
                _("A job in your own agent's reply was refused"),
            ),
            Text(
                "job_several_threads",
                _("I heard from several threads at once, so please ask for that again."),
                _("One answer covers several threads, and asks for a job"),
            ),
            Text("jobs_none", _("This chat has no jobs."), _("/jobs, when there are none")),
            Text(
                "jobs_how",
                _("Send /jobs for the list, or as in: /jobs cancel 1"),
                _("/jobs with words that it does not know"),
            ),
            Text(
                "jobs_unknown_number",
                _("This chat has no job with that number."),
                _("/jobs names no job of this chat"),
            ),
            Text(
                "jobs_not_yours",
                _("Only its creator and this bot's admins can change that job."),
                _("/jobs names someone else's job"),
            ),
            Text("jobs_ended", _("That job has ended."), _("/jobs names a job that has ended")),
            Text(
                "jobs_creator_blocked",
                _("That job stays paused while its creator is blocked."),
                _("/jobs resumes a blocked person's job"),
            ),
            Text(
                "timezone_current",
                _("New jobs in this chat use the time zone %(zone)s."),
                _("The reply to /timezone"),
            ),
            Text(
                "timezone_unknown",
                _("I do not know that time zone. Use a name such as Asia/Shanghai."),
                _("/timezone names no known zone"),
            ),
        ],
    ),
]
