from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LABEL, LINE, Group, Text

GROUPS = [
    Group(
        _("The web chat's page"),
        [
            Text("web_message", _("Message"), _("In the empty box for a message"), LABEL),
            Text("web_send", _("Send"), _("The name of the button that sends"), LABEL),
            Text("web_stop", _("Stop the answer"), _("The name of the button that stops an answer"), LABEL),
            Text("web_attach", _("Attach files"), _("The name of the button that adds files"), LABEL),
            Text("web_remove", _("Remove"), _("The name of the button that takes a chosen file away"), LABEL),
            Text("web_new", _("New conversation"), _("The name of the button that starts afresh"), LABEL),
            Text(
                "web_earlier",
                _("Earlier conversations"),
                _("The list of earlier conversations, and its button"),
                LABEL,
            ),
            Text(
                "web_close_list",
                _("Close the list"),
                _("The name of the button that closes that list"),
                LABEL,
            ),
            Text("web_more", _("Show earlier messages"), _("The button above a long conversation"), LABEL),
            Text("web_thumb_up", _("Good answer"), _("The name of the thumb up"), LABEL),
            Text("web_thumb_down", _("Bad answer"), _("The name of the thumb down"), LABEL),
            Text("web_open", _("Open the chat"), _("The name of the widget's button"), LABEL),
            Text(
                "web_open_unread",
                _("Open the chat, which has a new message"),
                _("The name of the widget's button, with news"),
                LABEL,
            ),
            Text("web_close", _("Close the chat"), _("The name of the button that closes the widget"), LABEL),
            Text("web_user", _("You"), _("Names the visitor's messages"), LABEL),
            Text("web_bot", _("Assistant"), _("Names the agent's messages"), LABEL),
            Text("web_staff", _("Staff"), _("Names the staff's messages"), LABEL),
            Text(
                "web_conversation", _("Conversation"), _("Names the conversation for screen readers"), LABEL
            ),
            Text(
                "web_with_staff",
                _("A person will answer you here."),
                _("Above the box, while the bot is paused"),
                LINE,
            ),
            Text("web_not_connected", _("Not connected. Trying again…"), _("The connection is lost"), LINE),
            Text("web_failed", _("That did not work. Please try again."), _("A request failed"), LINE),
            Text("web_no_script", _("This chat needs JavaScript."), _("The browser runs no scripts"), LINE),
            Text(
                "web_sign_in",
                _("Please sign in to the site to use this chat."),
                _("The chat is only for your site's signed-in users"),
                LINE,
            ),
            Text(
                "web_sign_in_expired",
                _("Your sign-in has expired or is not valid. Please reload the page."),
                _("Their sign-in is no longer valid"),
                LINE,
            ),
            Text(
                "web_too_many_requests",
                _("There are too many requests from your network. Please try again in a minute."),
                _("One network sends too many requests"),
                LINE,
            ),
            Text(
                "web_limit_visitor",
                _("That would pass your limit for today. Please come back tomorrow."),
                _("A visitor reaches their daily limit"),
                LINE,
            ),
            Text(
                "web_limit_everyone",
                _("This chat has reached its limit for today. Please come back tomorrow."),
                _("The channel reaches its daily limit"),
                LINE,
            ),
            Text(
                "web_limit_uploads",
                _("That is more than can be uploaded today. Please send your message without the files."),
                _("The daily limit on uploads is reached"),
                LINE,
            ),
            Text(
                "web_too_many_files",
                _("A message can have up to %(count)d files, of %(size)d MB in all."),
                _("A message has too many files, or too large ones"),
                LINE,
            ),
            Text("web_empty_file", _("The file “%(name)s” is empty."), _("A chosen file is empty"), LINE),
            Text(
                "web_file_gone",
                _("That file is no longer available."),
                _("A file to download has been deleted"),
                LINE,
            ),
        ],
    ),
]
