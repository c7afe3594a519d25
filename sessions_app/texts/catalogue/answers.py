from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LABEL, Group, Text

GROUPS = [
    Group(
        _("Limits and refusals"),
        [
            Text(
                "budget_used_up_for_now",
                _("I have reached my usage limit and cannot answer for now. Commands still work."),
                _("The budget is used up, and no time is known for its return"),
            ),
            Text(
                "budget_unpriced",
                _(
                    "I cannot answer, because this bot has a spending limit and its model's prices are not "
                    "set. Please ask its owner to set them. Commands still work."
                ),
                _("There is a spending limit, and the model has no prices"),
            ),
            Text(
                "too_many_waiting",
                _(
                    "The limit of %(limit)d waiting messages is reached, so I did not take this one. Please "
                    "send it again after my next answer."
                ),
                _("Too many messages wait for an answer"),
            ),
            Text(
                "message_too_long",
                _("That message is over the limit of %(limit)d characters, so I did not take it."),
                _("A message is over the limit on length"),
            ),
            Text(
                "message_empty",
                _("I am here. Send me a message to get an answer."),
                _("A message holds nothing to answer, such as a bare mention"),
            ),
            Text(
                "loop_pause",
                _(
                    "I have answered you %(count)d times without a break. In case you are another bot, I will"
                    " take nothing more from you here for five minutes."
                ),
                _("A group's member may be a bot that answers ours without end"),
            ),
            Text(
                "loop_until_mentioned",
                _(
                    "I have answered you %(count)d times in a row. In case you are another bot, I will stay "
                    "quiet until you mention me."
                ),
                _("Such a member keeps writing without addressing the bot"),
            ),
            Text(
                "owner_welcome",
                _("You are this bot's owner. Send me a message, or /help for the commands."),
                _("The owner opens the invitation from the guided set-up"),
            ),
        ],
    ),
    Group(
        _("During and after an answer"),
        [
            Text("live_thinking", _("Thinking…"), _("In a live answer, before its first words"), LABEL),
            Text("live_tool", _("Using %(tool)s…"), _("In a live answer, while a tool runs"), LABEL),
            Text(
                "live_writing",
                _("Still writing…"),
                _("Under a live answer that has filled its message"),
                LABEL,
            ),
            Text(
                "live_stopped",
                _("Stopped."),
                _("In place of a stopped live answer that cannot be deleted"),
                LABEL,
            ),
            Text(
                "answer_cut_off",
                _("That answer was cut off at its limit of length. Ask me to go on if you like."),
                _("The answer reached the limit on output"),
            ),
            Text(
                "answer_silent",
                _("I have nothing to add."),
                _("The agent was addressed, and chose to say nothing"),
            ),
            Text(
                "answer_missing",
                _("That is all. Ask again if something is missing."),
                _("The agent used tools, and ended without an answer"),
            ),
            Text(
                "answer_tool_lost",
                _("I tried to use a tool, but it did not run. That step has not been done."),
                _("The model's tool call could not be read"),
            ),
            Text(
                "history_too_long",
                _("Our conversation grew too long for the model, so I am going on without its earlier part."),
                _("The earlier conversation no longer fits the model"),
            ),
            Text(
                "history_refused",
                _("The model refused part of our earlier conversation, so I am going on without that part."),
                _("The model keeps refusing part of the earlier conversation"),
            ),
            Text(
                "history_message_left_out",
                _("I have left out the message “%(start)s…”, which is too long for the model."),
                _("One of several messages is too long for the model"),
            ),
            Text(
                "history_lost",
                _("The agent has lost its copy of our conversation, so I am giving it a recap."),
                _("An agent that keeps the conversation has lost it"),
            ),
        ],
    ),
]
