"""The Telegram Bot API, as strict as the real one."""

import html
import json
import re
import time

from tests.fakes.platform import (
    BLOCKED,
    REJECT_MARKUP,
    SERVER_ERROR,
    FakePlatform,
    Migrated,
    RateLimited,
    Refusal,
    Sent,
    json_object,
)
from tests.fakes.server import Response

MAX_TEXT_UNITS = 4096
MAX_BODY_BYTES = 1024 * 1024
TAGS = {"a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "span", "strike", "strong", "u"}
TAGS |= {"tg-emoji", "tg-spoiler"}
TAG = re.compile(r"""<(/?)([a-zA-Z-]+)((?:\s+[a-z-]+(?:="[^"]*"|='[^']*')?)*)\s*>""")
CHARACTER_REFERENCE = re.compile(r"&(?:lt|gt|amp|quot|#[0-9]+|#x[0-9a-fA-F]+);")
ENTITY = re.compile(r"(?<![\w/])(?:(?P<bot_command>/\w+(?:@\w+)?)|(?P<mention>@\w{3,}))", re.ASCII)


class FakeTelegram(FakePlatform):
    platform = "telegram"

    def __init__(self, *, bot_id=7000000001, bot_name="desk_bot", secret_token=None):
        super().__init__()
        self.menus = []
        self.bot_id, self.bot_name = bot_id, bot_name
        self.credentials = {
            "bot_token": f"{bot_id}:fake-token_of-{bot_name}",
            "secret_token": secret_token or f"fake-secret_of-{bot_id}",
        }
        self._token = self.credentials["bot_token"]
        self._known_messages = set()
        self._migrations = {}

    def message(
        self,
        text,
        *,
        chat="100",
        sender="100",
        sender_name="Ada",
        group=False,
        thread=None,
        mention=False,
        id=None,
    ):
        number = next(self._numbers) if id is None else as_number(id)
        text = f"@{self.bot_name} {text}" if mention else text
        about_chat = {"type": "supergroup", "title": "Front desk"} if group else {"type": "private"}
        message = {
            "message_id": number,
            "date": int(time.time()),
            "chat": {"id": as_number(chat), **about_chat},
            "from": {"id": as_number(sender), "is_bot": False, "first_name": sender_name},
            "text": text,
        }
        if entities := find_entities(text):
            message["entities"] = entities
        if thread is not None:
            message |= self._topic_fields(as_number(thread), message["chat"])
        self._known_messages.add((str(chat), str(number)))
        return {"update_id": number, "message": message}

    def signed(self, payload):
        headers = {
            "Content-Type": "application/json",
            "X-Telegram-Bot-Api-Secret-Token": self.credentials["secret_token"],
        }
        return json.dumps(payload).encode(), headers

    @property
    def _user(self):
        return {"id": self.bot_id, "is_bot": True, "first_name": "Desk", "username": self.bot_name}

    def _topic_fields(self, thread, chat):
        # Every message in a topic counts as a reply to the one that opened it.
        opening = {
            "message_id": thread,
            "date": int(time.time()),
            "chat": chat,
            "from": self._user,
            "forum_topic_created": {"name": "A topic", "icon_color": 7322096},
        }
        return {"message_thread_id": thread, "is_topic_message": True, "reply_to_message": opening}

    def _route(self, request):
        prefix, _, method = request.path.rpartition("/")
        body = json_object(request) or {}
        if method == "sendMessage":
            self.attempts.append(body)
        if not prefix.startswith("/bot"):
            raise refusal(404, "Not Found")
        if prefix != f"/bot{self._token}":
            raise refusal(401, "Unauthorized")
        if len(request.body) > MAX_BODY_BYTES:
            raise refusal(413, "Request Entity Too Large")
        match method:
            case "getMe":
                return success(self._user)
            case "sendMessage":
                return self._follow_script(body, lambda: self._show(body))
            case "sendChatAction":
                if body.get("action") != "typing":
                    raise bad_request("wrong parameter action in request")
                self.typing.append(self._chat(body))
                return success(True)
            case "setMyCommands":
                menu = {entry["command"]: entry["description"] for entry in body["commands"]}
                if not all(
                    re.fullmatch("[a-z0-9_]{1,32}", name) and 0 < len(menu[name]) <= 256 for name in menu
                ):
                    raise bad_request("BOT_COMMAND_INVALID")
                self.menus.append(menu)
                return success(True)
        raise refusal(404, "Not Found")

    def _scripted_refusal(self, step, body):
        if isinstance(step, RateLimited):
            return refusal(429, f"Too Many Requests: retry after {step.seconds}", retry_after=step.seconds)
        if isinstance(step, Migrated):
            self._migrations[str(body["chat_id"])] = step.new_chat_id
            return upgraded(step.new_chat_id)
        return {
            REJECT_MARKUP: bad_markup("Unexpected end tag at byte offset 0"),
            SERVER_ERROR: refusal(500, "Internal Server Error"),
            BLOCKED: refusal(403, "Forbidden: bot was blocked by the user"),
        }[step]

    def _chat(self, body):
        chat = str(body.get("chat_id", ""))
        if not chat:
            raise bad_request("chat_id is empty")
        if chat in self._migrations:
            raise upgraded(self._migrations[chat])
        return chat

    def _show(self, body):
        chat, text = self._chat(body), visible_text(body)
        thread = str(body["message_thread_id"]) if "message_thread_id" in body else None
        self.sent.append(Sent(chat, thread, text, "parse_mode" in body, self._reply_target(chat, body)))
        number = next(self._numbers)
        self._known_messages.add((chat, str(number)))
        return success({"message_id": number, "chat": {"id": as_number(chat)}, "text": text})

    def _reply_target(self, chat, body):
        if "reply_parameters" not in body:
            return None
        target = str(body["reply_parameters"]["message_id"])
        if (chat, target) in self._known_messages:
            return target
        if body["reply_parameters"].get("allow_sending_without_reply"):
            return None
        raise bad_request("message to be replied not found")


def as_number(value):
    return int(value) if re.fullmatch(r"-?[1-9][0-9]*", str(value)) else value


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def find_entities(text):
    return [
        {"type": found.lastgroup, "offset": units(text[: found.start()]), "length": units(found[0])}
        for found in ENTITY.finditer(text)
    ]


def visible_text(body):
    text = body.get("text", "")
    if re.search("[\ud800-\udfff]", text):
        raise bad_request("text must be encoded in UTF-8")
    if body.get("parse_mode", "HTML") != "HTML":
        raise bad_request("unsupported parse_mode")
    if "parse_mode" in body:
        text = strip_html(text)
    if not text.strip():
        raise bad_request("message text is empty")
    if units(text) > MAX_TEXT_UNITS:
        raise bad_request("message is too long")
    return text


def strip_html(source):
    shown, open_tags, position = [], [], 0
    while (start := source.find("<", position)) >= 0:
        shown.append(source[position:start])
        tag = TAG.match(source, start)
        name = tag[2].lower() if tag else ""
        if name not in TAGS or (name == "span" and not tag[1] and "tg-spoiler" not in tag[3]):
            raise bad_markup(f'Unsupported start tag "{name}" at byte offset {start}')
        if not tag[1]:
            open_tags.append(name)
        elif not open_tags or open_tags.pop() != name:
            raise bad_markup(f"Unmatched end tag at byte offset {start}")
        position = tag.end()
    if open_tags:
        raise bad_markup(f'Can\'t find end tag corresponding to start tag "{open_tags[-1]}"')
    shown.append(source[position:])
    return "".join(CHARACTER_REFERENCE.sub(lambda found: html.unescape(found[0]), run) for run in shown)


def success(result):
    return Response({"ok": True, "result": result})


def refusal(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return Refusal(Response(body | ({"parameters": parameters} if parameters else {}), status))


def bad_request(reason, **parameters):
    return refusal(400, f"Bad Request: {reason}", **parameters)


def bad_markup(reason):
    return bad_request(f"can't parse entities: {reason}")


def upgraded(new_chat_id):
    return bad_request("group chat was upgraded to a supergroup chat", migrate_to_chat_id=int(new_chat_id))
