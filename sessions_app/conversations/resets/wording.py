"""Reset policies in words: the notice for users, and the description for staff."""

from django.utils.translation import gettext as _

from sessions_app.rules.resets import Policy
from sessions_app.texts.speaking import say


def reset_notice(
    reason: str, policy: Policy, *, carries_over: bool = False, has_commands: bool = True
) -> str:
    variant = "_summary" if carries_over else "" if has_commands else "_no_commands"
    if reason == "idle":
        return say(f"reset_idle{variant}", duration=duration(policy.idle_minutes))
    return say(f"reset_daily{variant}", time=f"{policy.at_hour:02}:{policy.at_minute:02}")


def duration(total_minutes: int) -> str:
    hours, minutes = divmod(total_minutes, 60)
    if hours and minutes:
        return say("time_hours_minutes", hours=hours, minutes=minutes)
    return say("time_hours", hours=hours) if hours else say("time_minutes", minutes=minutes)


def policy_in_words(policy: Policy) -> str:
    idle = _("after %(duration)s idle") % {"duration": duration(policy.idle_minutes)}
    time = f"{policy.at_hour:02}:{policy.at_minute:02} {policy.timezone}".rstrip()
    daily = _("daily at %(time)s") % {"time": time}
    both = _("%(idle)s, or %(daily)s") % {"idle": idle, "daily": daily}
    return {"none": _("never"), "idle": idle, "daily": daily, "both": both}[policy.mode]


def why_no_notice(policy: Policy, platform: str) -> str:
    if policy.mode == "none":
        return _("it never resets")
    if not policy.notify:
        return _("notices are off")
    if platform in policy.notify_exclude_platforms:
        return _("%(platform)s is excluded") % {"platform": platform}
    return ""
