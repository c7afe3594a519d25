from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import BUTTON, LINE, Group, Text

GROUPS = [
    Group(
        _("Asking for a person"),
        [
            Text(
                "person_asked_no_commands",
                _("I have asked for a person, who will answer here. Until then I will stay quiet."),
                _("In place of person_asked, where your own gateway handles commands"),
            ),
            Text(
                "person_still_waiting",
                _(
                    "A person has been asked for, and has not come yet. Send /bot to talk to me again "
                    "instead."
                ),
                _("Someone writes again while they wait for a person"),
            ),
            Text(
                "person_not_coming",
                _("No person can join right now, so I am back. Write to me and I will answer."),
                _("Staff hand back a chat that waited for a person"),
            ),
            Text(
                "person_cancelled",
                _("I am back, and no person is coming. Write to me and I will answer."),
                _("The reply to /bot"),
            ),
            Text(
                "person_not_asked",
                _("You are talking to me already. Send /human to ask for a person."),
                _("/bot, when nobody was asked for"),
            ),
            Text(
                "person_present",
                _("A person is looking after this chat, and will answer here."),
                _("/human or /bot, after staff took over"),
            ),
            Text(
                "person_admins_only",
                _("Only this bot's admins can ask for a person in this group."),
                _("A group's member who may not do so asks for a person"),
            ),
        ],
    ),
    Group(
        _("Approvals"),
        [
            Text(
                "approval_question",
                _("May I use “%(tool)s”?"),
                _("Above a tool call that the user must approve"),
                needs=("tool",),
            ),
            Text(
                "approval_how",
                _("Send /approve %(code)s or /deny %(code)s"),
                _("Below that call"),
                LINE,
                needs=("code",),
            ),
            Text(
                "approval_how_admins",
                _(
                    "Several people asked, so one of this bot's admins must decide. Send /approve %(code)s or"
                    " /deny %(code)s"
                ),
                _("Below that call, if several people asked"),
                LINE,
                needs=("code",),
            ),
            Text("approval_approve_button", _("Approve"), _("The button that approves"), BUTTON),
            Text("approval_deny_button", _("Deny"), _("The button that denies"), BUTTON),
            Text(
                "approval_staff_question",
                _("I need our staff's approval to use “%(tool)s”, and have asked for it."),
                _("Above a tool call that staff must approve"),
                needs=("tool",),
            ),
            Text(
                "approval_staff_how",
                _("To withdraw the request, send /deny %(code)s"),
                _("Below a tool call that staff must approve"),
                LINE,
                needs=("code",),
            ),
            Text("approval_approved", _("Approved."), _("The reply to /approve")),
            Text("approval_denied", _("Denied. It will not run."), _("The reply to /deny")),
            Text(
                "approval_timed_out",
                _("Nobody approved “%(tool)s” in time, so it did not run."),
                _("Nobody decided in time"),
            ),
            Text(
                "approval_waiting",
                _("I am waiting for an approval, and will answer this afterwards."),
                _("An API caller's message waits behind an approval"),
            ),
            Text(
                "approval_staff_only",
                _("Only our staff can approve this."),
                _("A user approves a call that needs staff"),
            ),
            Text(
                "approval_not_yours",
                _("Only the person who asked, or one of this bot's admins, can decide this."),
                _("Someone else than the asker decides"),
            ),
            Text(
                "approval_unread",
                _("Please read my request first, and send its code too."),
                _("/approve without a code, before the question has arrived"),
            ),
            Text(
                "approval_unknown_code",
                _("No request with that code is waiting. It may have been decided, or have timed out."),
                _("No waiting call has that code"),
            ),
            Text(
                "approval_none",
                _("Nothing is waiting for an approval."),
                _("/approve or /deny, when nothing waits"),
            ),
        ],
    ),
]
