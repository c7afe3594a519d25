from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LINE, Group, Text

GROUPS = [
    Group(
        _("Commands: conversations"),
        [
            Text("help", "%(commands)s", _("The reply to /help"), needs=("commands",)),
            Text(
                "command_admins_only",
                _("Only this bot's admins can change the group's session."),
                _("A group's member uses a command that is kept for admins"),
            ),
            Text(
                "command_no_session",
                _("There is no open session. Your next message starts one."),
                _("A command needs a session, and none is open"),
            ),
            Text(
                "command_during_erasure",
                _("I am deleting someone's data from this chat. Please send that again in a minute."),
                _("A command comes while someone's data is being erased"),
            ),
            Text(
                "command_with_files",
                _("I did not read what came with the command. Please send it by itself."),
                _("A command comes with a file or a forward"),
            ),
            Text(
                "command_edited",
                _("An edit does not carry out a command or change what one did. Please send a new message."),
                _("Someone edits a command, or edits a message into one"),
            ),
            Text(
                "new_no_session",
                _("There is no open session to reset. Your next message starts a new one."),
                _("/new, when no session is open"),
            ),
            Text(
                "new_with_title",
                _("If that was a question, please send it by itself."),
                _("Added to the reply to /new with a title"),
            ),
            Text("title_current", _("This conversation is titled “%(title)s”."), _("The reply to /title")),
            Text(
                "title_next",
                _("The next session will be titled “%(title)s”."),
                _("A title is given before the session has begun"),
            ),
            Text(
                "sessions_current", _("Now: %(conversation)s"), _("In /sessions: the open conversation"), LINE
            ),
            Text("sessions_heading", _("Earlier conversations:"), _("In /sessions: above the list")),
            Text(
                "sessions_entry",
                _("%(title)s (%(age)s ago)"),
                _("In /sessions: one conversation"),
                LINE,
                needs=("title",),
            ),
            Text(
                "sessions_entry_recent",
                _("%(title)s (just now)"),
                _("In /sessions: one from the last minute"),
                LINE,
                needs=("title",),
            ),
            Text(
                "sessions_how",
                _("Send /resume with a number or a title to go back to one."),
                _("In /sessions: below the list"),
            ),
            Text(
                "sessions_none",
                _("There are no earlier conversations in this chat."),
                _("There are no earlier conversations to list, in the web chat too"),
            ),
            Text("resume_done", _("Resumed “%(title)s”."), _("The reply to /resume")),
            Text(
                "resume_current",
                _("You are already in that conversation."),
                _("/resume names the open conversation"),
            ),
            Text(
                "resume_busy",
                _("I am still answering in that conversation. Please try again in a moment."),
                _("/resume names one that is being answered elsewhere"),
            ),
            Text("resume_several", _("Several conversations match:"), _("/resume fits several titles")),
            Text(
                "resume_no_match",
                _("No earlier conversation in this chat matches that. Send /sessions for the list."),
                _("/resume fits no conversation"),
            ),
            Text(
                "stop_done",
                _("The answer in progress was stopped."),
                _("An answer was stopped, by a command or by staff"),
            ),
            Text(
                "stop_part_unsent",
                _("1 part was not sent."),
                _("One part of the stopped answer was held back"),
            ),
            Text(
                "stop_parts_unsent",
                _("%(count)d parts were not sent."),
                _("Several parts of the stopped answer were held back"),
            ),
            Text(
                "stop_message_cancelled",
                _("1 waiting message was cancelled."),
                _("One waiting message was cancelled"),
            ),
            Text(
                "stop_messages_cancelled",
                _("%(count)d waiting messages were cancelled."),
                _("Several waiting messages were cancelled"),
            ),
            Text("stop_nothing", _("There is nothing to stop."), _("/stop, when nothing is being answered")),
            Text("undo_done", _("Undone: “%(text)s”"), _("The reply to /undo")),
            Text(
                "undo_done_no_text",
                _("Your last message is undone."),
                _("/undo took back a message without words"),
            ),
            Text(
                "undo_tools_stay",
                _("What its tools did is not undone."),
                _("Added if the undone answer had used tools"),
            ),
            Text("undo_nothing", _("There is nothing to undo."), _("/undo, before any message")),
            Text(
                "undo_unsupported",
                _("This agent keeps the conversation itself and cannot undo. Send /new to start afresh."),
                _("/undo, with an agent that cannot"),
            ),
            Text("retry_started", _("Trying again."), _("The reply to /retry")),
            Text(
                "retry_waiting",
                _("I am about to answer your last message."),
                _("/retry, while a message waits"),
            ),
            Text("retry_nothing", _("There is nothing to retry."), _("/retry, before any message")),
            Text(
                "retry_unsupported",
                _("This agent keeps the conversation itself and cannot retry. Please ask again."),
                _("/retry, with an agent that cannot"),
            ),
            Text(
                "retry_would_repeat_tools",
                _("This agent cannot retry that answer, because it would run its tools again."),
                _("/retry would run the agent's tools again"),
            ),
            Text(
                "compact_started",
                _("I will summarise the earlier part of our conversation."),
                _("The reply to /compact"),
            ),
            Text(
                "compact_done",
                _("The earlier part of our conversation is now a summary."),
                _("The summary that /compact asked for is ready"),
            ),
            Text(
                "compact_nothing", _("There is nothing to compact."), _("/compact, in a short conversation")
            ),
            Text(
                "compact_automatic",
                _("This agent compacts its conversation by itself."),
                _("/compact, with an agent that compacts by itself"),
            ),
            Text(
                "compact_unsupported",
                _("This agent cannot summarise its conversation."),
                _("/compact, with an agent that cannot"),
            ),
        ],
    ),
]
