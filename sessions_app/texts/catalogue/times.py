from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LABEL, Group, Text

GROUPS = [
    Group(
        _("Questions about a reminder's time"),
        [
            Text(
                "remind_question",
                _("%(question)s Nothing is set yet, so send /remind again."),
                _("Around each of these questions"),
                needs=("question",),
            ),
            Text(
                "remind_when",
                _("When shall I remind you? Say when and what, as in “in 20m stretch”."),
                _("No time was given"),
            ),
            Text("remind_what", _("What shall I remind you of at %(time)s?"), _("No text was given")),
            Text("remind_what_day", _("On which day?"), _("No day was given")),
            Text("remind_what_time", _("At what time of day?"), _("No time of day was given")),
            Text(
                "remind_either",
                _("Do you mean %(one)s or %(other)s?"),
                _("The day or the hour can be read in two ways"),
                needs=("one", "other"),
            ),
            Text(
                "remind_midnight",
                _("Which day will it be by then? Name that day with a time such as 00:30, or use 23:59."),
                _("Midnight could belong to either day"),
            ),
            Text(
                "remind_several_times",
                _("That names more than one time, and one job cannot hold them all. Which do you mean?"),
                _("Several times were given"),
            ),
            Text(
                "remind_how_often",
                _("Is that once, or repeating? Say one time, or as in “every day at 9am for 5 days”."),
                _("It could be once or repeating"),
            ),
            Text(
                "remind_passed",
                _("That time on %(passed)s has passed. Do you mean %(later)s?"),
                _("That time has just passed"),
            ),
            Text(
                "remind_cannot_repeat",
                _("One job cannot repeat in that way. Can you put it more simply, or as several reminders?"),
                _("The repetition is too complex"),
            ),
            Text(
                "remind_short_month",
                _("Not every month has a day %(day)d. Do you mean the last day of every month?"),
                _("Some months lack that day"),
            ),
            Text(
                "remind_unclear_words",
                _(
                    "Is “%(words)s” part of the time? If so, write the exact day and time together. If not, "
                    "put the reminder's text in quotation marks."
                ),
                _("Some words could be the time or the text"),
            ),
            Text(
                "remind_unread_words",
                _("What does “%(words)s” mean for the time? I cannot read it as part of a schedule."),
                _("A schedule holds words that cannot be read"),
            ),
            Text(
                "remind_unknown_zone",
                _("Which time zone is “%(zone)s”? Use a name such as Asia/Shanghai."),
                _("The time zone is not known"),
            ),
            Text(
                "remind_ambiguous_zone",
                _("Is %(zone)s the time of %(zones)s? Use that name."),
                _("An abbreviation stands for several zones"),
                needs=("zones",),
            ),
            Text(
                "remind_summer_time",
                _("%(zone)s is on %(in_use)s then, not %(typed)s. Do you mean %(in_use)s?"),
                _("The abbreviation does not fit the season"),
            ),
            Text(
                "remind_not_a_schedule",
                _(
                    "That is not a schedule. Try “in 2h”, “tomorrow at 9am”, “every weekday at 18:00” or “0 8"
                    " * * 1-5”."
                ),
                _("The words are no schedule"),
            ),
            Text(
                "remind_no_such_time",
                _("There is no such date or time."),
                _("The date or time does not exist"),
            ),
            Text("remind_past", _("That time is in the past."), _("The time is in the past")),
            Text("remind_too_far", _("That is more than ten years away."), _("The time is too far away")),
            Text("remind_never", _("That schedule never fires."), _("The schedule has no run")),
            Text(
                "remind_bad_cron",
                _("That cron expression cannot fire: %(problem)s."),
                _("A cron expression is wrong"),
            ),
            Text(
                "remind_too_often",
                _("A job runs at most once in %(seconds)d seconds."),
                _("The schedule repeats too often"),
            ),
            Text(
                "remind_too_long",
                _("A reminder can have at most %(limit)d characters."),
                _("The reminder is over the limit on length"),
            ),
        ],
    ),
    Group(
        _("Words for times"),
        [
            Text(
                "time_hours",
                _("%(hours)dh"),
                _("A length of time, in resets and schedules"),
                LABEL,
                needs=("hours",),
            ),
            Text(
                "time_minutes",
                _("%(minutes)dm"),
                _("A length of time, in resets and schedules"),
                LABEL,
                needs=("minutes",),
            ),
            Text(
                "time_hours_minutes",
                _("%(hours)dh %(minutes)dm"),
                _("A length of time, in resets and schedules"),
                LABEL,
                needs=("hours", "minutes"),
            ),
            Text(
                "time_seconds",
                _("%(seconds)ds"),
                _("A length of time, in resets and schedules"),
                LABEL,
                needs=("seconds",),
            ),
            Text("time_am", _("%(time)sam"), _("A choice in remind_either"), LABEL, needs=("time",)),
            Text("time_pm", _("%(time)spm"), _("A choice in remind_either"), LABEL, needs=("time",)),
            Text(
                "time_or",
                _("%(one)s or %(other)s"),
                _("Joins the zones in remind_ambiguous_zone"),
                LABEL,
                needs=("one", "other"),
            ),
            Text("time_and", _("and"), _("Before the last of several days or times"), LABEL),
            Text("schedule_once", _("once"), _("A job's schedule"), LABEL),
            Text("schedule_interval", _("every %(span)s"), _("A job's schedule"), LABEL, needs=("span",)),
            Text(
                "schedule_days_and_times",
                _("%(days)s at %(times)s"),
                _("A job's schedule"),
                LABEL,
                needs=("days", "times"),
            ),
            Text(
                "schedule_cron",
                _("on the cron schedule %(cron)s"),
                _("A schedule that has no simpler words, in Chinese"),
                LABEL,
                needs=("cron",),
            ),
            Text("schedule_daily", _("every day"), _("The days of a schedule"), LABEL),
            Text(
                "schedule_every_few_days",
                _("every %(count)d days"),
                _("The days of a schedule"),
                LABEL,
                needs=("count",),
            ),
            Text("schedule_weekdays", _("every weekday"), _("The days of a schedule"), LABEL),
            Text("schedule_weekly", _("every %(day)s"), _("The days of a schedule"), LABEL, needs=("day",)),
            Text(
                "schedule_every_few_weeks",
                _("every %(count)d weeks on %(day)s"),
                _("The days of a schedule"),
                LABEL,
                needs=("count", "day"),
            ),
            Text(
                "schedule_monthly",
                _("on day %(day)s of every month"),
                _("The days of a schedule"),
                LABEL,
                needs=("day",),
            ),
            Text(
                "schedule_last_day", _("on the last day of every month"), _("The days of a schedule"), LABEL
            ),
            Text(
                "schedule_nth_weekday",
                _("on %(day)s number %(nth)s of every month"),
                _("The days of a schedule"),
                LABEL,
                needs=("day", "nth"),
            ),
            Text(
                "schedule_last_weekday",
                _("on the last %(day)s of every month"),
                _("The days of a schedule"),
                LABEL,
                needs=("day",),
            ),
            Text(
                "schedule_yearly",
                _("every year on %(month)s %(day)s"),
                _("The days of a schedule"),
                LABEL,
                needs=("month", "day"),
            ),
        ],
    ),
]
