from django.utils.translation import gettext_lazy as _

from sessions_app.texts.text import LINE, NOTE, Group, Text

GROUPS = [
    Group(
        _("Files and voice"),
        [
            Text(
                "file_too_large",
                _("That file is over the limit of %(limit)s, so I did not take it."),
                _("A file is over the limit on size"),
            ),
            Text(
                "file_too_many",
                _("That is more files than I can take at once. Please send the rest after my answer."),
                _("Too many files come at once"),
            ),
            Text(
                "file_not_downloaded",
                _("I could not download that attachment. Please send it again."),
                _("The platform did not give us the file"),
            ),
            Text(
                "file_unsupported",
                _(
                    "I cannot read that kind of attachment. Please send text, a picture, a PDF, or a .docx, "
                    ".xlsx or .pptx file."
                ),
                _("A file is of a kind that cannot be read"),
            ),
            Text(
                "file_unreadable",
                _("I could not open that file. It may be damaged, locked or too complex."),
                _("A file is damaged or locked"),
            ),
            Text("file_no_text", _("I found no text in that file."), _("A document holds no text")),
            Text(
                "file_cut",
                _("That file is long, so I read only its first %(count)d characters."),
                _("Only the start of a long file was read"),
            ),
            Text(
                "file_partly_read",
                _("I read that file's text, but not the pictures or other files inside it."),
                _("A document holds pictures or files that were not read"),
            ),
            Text(
                "file_no_pictures",
                _("I cannot see pictures. Please describe it in words."),
                _("A picture comes, and the agent takes none"),
            ),
            Text(
                "file_refused",
                _("The model would not take a picture or file, so I am answering without it."),
                _("The model would not take a picture or file"),
            ),
            Text(
                "file_not_here",
                _("I cannot receive that attachment here. Please send your message as text."),
                _("The channel cannot receive that kind of attachment"),
            ),
            Text(
                "file_named",
                "“%(name)s”: %(problem)s",
                _("Puts a file's name with any of these notices"),
                LINE,
                needs=("problem",),
            ),
            Text(
                "quote_cut",
                _("What you quoted or forwarded is long, so I read only its first %(count)d characters."),
                _("Only the start of a long quote was read"),
            ),
            Text(
                "quote_not_found",
                _("I could not read the message that you quoted. Please paste its text."),
                _("A quoted message cannot be read"),
            ),
            Text(
                "forward_not_found",
                _("I could not read what you forwarded. Please paste its text."),
                _("A forwarded message cannot be read"),
            ),
            Text(
                "voice_no_transcriber",
                _("I cannot listen to voice messages. Please send your message as text."),
                _("A voice message comes, and the agent has no transcriber"),
            ),
            Text(
                "voice_failed",
                _("I could not turn that recording into text. Send /retry, or write your message."),
                _("Transcribing failed"),
            ),
            Text(
                "voice_failed_no_retry",
                _("I could not turn that recording into text. Send it again, or write your message."),
                _("Transcribing failed, and the agent has no /retry"),
            ),
            Text(
                "voice_no_speech",
                _("I heard no speech in that recording. Please try again, or write your message."),
                _("A recording holds no speech"),
            ),
            Text(
                "voice_too_long",
                _("That recording is over the limit of %(count)d minutes. Please send it in parts."),
                _("A recording is over the limit on length"),
            ),
            Text(
                "voice_unpriced",
                _(
                    "I cannot listen to recordings, because this bot has a spending limit and its "
                    "transcriber's prices are not set. Please send your message as text."
                ),
                _("There is a spending limit, and the transcriber has no prices"),
            ),
            Text(
                "voice_no_decoder",
                _(
                    "I cannot listen to that audio format, because this bot's server lacks the voice extra. "
                    "Please send your message as text."
                ),
                _("The server cannot decode that audio format"),
            ),
            Text(
                "sent_file_link",
                _("I cannot attach “%(name)s” here. You can download it within %(hours)d hours:\n%(link)s"),
                _("The agent sends a file that the platform cannot take"),
                NOTE,
                needs=("link",),
            ),
            Text(
                "sent_file_no_link",
                _("I cannot send the file “%(name)s” in this chat."),
                _("The same, on an install without a public address"),
                NOTE,
            ),
            Text(
                "sent_file_gone",
                _("The file “%(name)s” is no longer available."),
                _("The agent's file was deleted before it could be sent"),
                NOTE,
            ),
            Text(
                "sent_file_expired",
                _("This link has expired, or the file has been deleted. Please ask for it again."),
                _("Someone opens a link to a file too late"),
            ),
            Text(
                "sent_file_failed",
                _("I could not attach a file to that answer."),
                _("The agent's file could not be stored"),
            ),
        ],
    ),
]
