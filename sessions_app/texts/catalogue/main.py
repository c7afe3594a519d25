from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import Group, Text

GROUPS = [
    Group(
        _("Main texts"),
        [
            Text(
                "greeting",
                _("Hello! Write to me and I will answer. These are my commands:\n\n%(commands)s"),
                _("The reply to /start, which Telegram sends when someone first opens the chat"),
                offers=("name",),
            ),
            Text(
                "web_greeting", _("Send a message to start."), _("In the web chat, until the first message")
            ),
            Text(
                "apology",
                _("Sorry, I could not answer that. Please try again."),
                _("The model or agent failed to answer"),
            ),
            Text(
                "reset_idle",
                _(
                    "This session was reset automatically (inactive for %(duration)s). Its history is no "
                    "longer in play. Send /resume 1 to bring it back."
                ),
                _("The first message after a reset for being idle"),
            ),
            Text(
                "reset_daily",
                _(
                    "This session was reset automatically (daily reset at %(time)s). Its history is no longer"
                    " in play. Send /resume 1 to bring it back."
                ),
                _("The first message after the daily reset"),
            ),
            Text(
                "reset_by_command",
                _("Session reset. Your next message starts a new one."),
                _("The reply to /new"),
            ),
            Text(
                "pairing_code",
                _("I do not know you yet. Ask this bot's owner to approve your pairing code: %(code)s"),
                _("A stranger writes to a channel that pairs its users"),
                needs=("code",),
                offers=("name",),
            ),
            Text(
                "pairing_approved",
                _("You are approved. Please send your message again."),
                _("Staff have let that person in"),
            ),
            Text(
                "private_bot",
                _("This bot is private. To use it, ask its owner to allow your id: %(id)s"),
                _("Someone who is not on the allowlist writes"),
                needs=("id",),
                offers=("name",),
            ),
            Text(
                "rate_limit",
                _(
                    "You have reached the limit of %(limit)d messages a minute, so I did not take that one "
                    "and will take no more for now. Please send them again in a minute."
                ),
                _("A person sends too many messages in a minute"),
            ),
            Text(
                "budget_used_up",
                _(
                    "I have reached my usage limit and cannot answer until %(time)s. Please write again then."
                    " Commands still work."
                ),
                _("The budget is used up until a known time"),
            ),
            Text(
                "person_asked",
                _(
                    "I have asked for a person, who will answer here. Until then I will stay quiet. Send /bot"
                    " to talk to me again instead."
                ),
                _("A person has been asked for, with /human or by the agent"),
            ),
        ],
    ),
    Group(
        _("Other resets and apologies"),
        [
            Text(
                "reset_idle_summary",
                _(
                    "This session was reset automatically (inactive for %(duration)s). Only a summary of its "
                    "history is still in play. Send /resume 1 to bring it all back."
                ),
                _("In place of reset_idle, if the policy carries a summary over"),
            ),
            Text(
                "reset_daily_summary",
                _(
                    "This session was reset automatically (daily reset at %(time)s). Only a summary of its "
                    "history is still in play. Send /resume 1 to bring it all back."
                ),
                _("In place of reset_daily, if the policy carries a summary over"),
            ),
            Text(
                "reset_idle_no_commands",
                _(
                    "This session was reset automatically (inactive for %(duration)s). Its history is no "
                    "longer in play."
                ),
                _("In place of reset_idle, where your own gateway handles commands"),
            ),
            Text(
                "reset_daily_no_commands",
                _(
                    "This session was reset automatically (daily reset at %(time)s). Its history is no longer"
                    " in play."
                ),
                _("In place of reset_daily, where your own gateway handles commands"),
            ),
            Text(
                "apology_content_filter",
                _("The model's content filter refused that, so I have left it out of our conversation."),
                _("The model's content filter refused the message"),
            ),
            Text(
                "apology_too_long",
                _("That is too long for the model, so I have left it out. Please send something shorter."),
                _("The message does not fit the model's context"),
            ),
            Text(
                "apology_step_limit",
                _("Sorry, I reached my limit of steps before finishing. Ask me to go on if you like."),
                _("The agent reached its limit of steps"),
            ),
            Text(
                "apology_summary",
                _("Sorry, I could not summarise the conversation. Nothing was changed."),
                _("The summary that /compact asked for failed"),
            ),
        ],
    ),
]
