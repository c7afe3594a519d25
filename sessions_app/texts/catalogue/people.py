from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LINE, Group, Text

GROUPS = [
    Group(
        _("Commands: memory and linked accounts"),
        [
            Text(
                "memory_added",
                _("I will remember: “%(fact)s”"),
                _("The agent has kept a fact"),
                needs=("fact",),
            ),
            Text(
                "memory_changed",
                _("I will remember “%(fact)s” instead of “%(before)s”"),
                _("The agent has changed a fact"),
                needs=("fact",),
            ),
            Text("memory_forgotten", _("Forgotten: “%(fact)s”"), _("For each fact that was dropped"), LINE),
            Text(
                "memory_exchange_hidden",
                _("I also no longer see the exchange in which I was told."),
                _("Added if the exchange about that fact is hidden too"),
            ),
            Text("memory_heading", _("What I remember about you:"), _("In /memory: above a person's facts")),
            Text(
                "memory_heading_group",
                _("What I remember for this group:"),
                _("In /memory: above a group's facts"),
            ),
            Text(
                "memory_how",
                _("Send /forget with a number to drop one, or /forget all."),
                _("In /memory: below the list"),
            ),
            Text("memory_none", _("I have kept no facts here."), _("/memory, when no fact is kept")),
            Text(
                "memory_elsewhere",
                _("This agent may have a memory of its own, which I can neither show nor change."),
                _("In /memory, with an agent that may remember by itself"),
            ),
            Text(
                "memory_admins_only",
                _("Only this bot's admins can change what I remember here."),
                _("A group's member who may not do so has the agent change a fact"),
            ),
            Text("forget_several", _("Several facts match:"), _("/forget fits several facts")),
            Text(
                "forget_no_match",
                _("No fact matches that. Send /memory for the list."),
                _("/forget fits no fact"),
            ),
            Text(
                "link_code",
                _(
                    "Within 10 minutes, send me this from your account on the other channel:\n/link "
                    "%(code)s\n"
                    "Give it to nobody else: whoever sends it can read our conversations."
                ),
                _("The reply to /link"),
                needs=("code",),
            ),
            Text(
                "link_existing",
                _("Linked already: %(account)s"),
                _("Added to it for each account that is linked already"),
                LINE,
                needs=("account",),
            ),
            Text(
                "link_done",
                _(
                    "This account is now linked with %(account)s. Both share what I remember and our earlier "
                    "conversations. If that account is not yours, send /unlink now."
                ),
                _("To both accounts, once they are linked"),
                needs=("account",),
            ),
            Text(
                "link_already",
                _("These accounts are linked already."),
                _("The two accounts were linked before"),
            ),
            Text(
                "link_wrong_code",
                _("That code is wrong or has expired. Send /link on your other channel for a new one."),
                _("The code is wrong or has expired"),
            ),
            Text(
                "link_own_code",
                _("That is this account's own code. Send it from your other account."),
                _("The code is sent from the account that asked for it"),
            ),
            Text(
                "link_too_many_tries",
                _("That was too many wrong codes. Please try again in an hour."),
                _("Too many wrong codes were sent"),
            ),
            Text("link_refused", _("These accounts cannot be linked."), _("The accounts cannot be linked")),
            Text(
                "link_direct_only",
                _("Accounts can be linked only in your own direct chat with me, in a chat app."),
                _("/link or /unlink, outside a person's own chat"),
            ),
            Text(
                "unlink_done",
                _("This account is on its own again. I keep here only what was said and saved here."),
                _("The reply to /unlink"),
            ),
            Text(
                "unlink_others",
                _("%(account)s is no longer linked with this account."),
                _("To the other accounts, after /unlink"),
            ),
            Text(
                "unlink_nothing",
                _("This account is linked with no other."),
                _("/unlink, from an account that is not linked"),
            ),
        ],
    ),
]
