"""DingTalk's robot APIs, session webhooks and Stream gateway, as strict as the real ones."""

import base64
import hmac
import json
import re
import time
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from markdown_it import MarkdownIt
from websockets.exceptions import ConnectionClosed

from tests.fakes.platform import (
    BLOCKED,
    REJECT_MARKUP,
    SERVER_ERROR,
    FakePlatform,
    Hook,
    RateLimited,
    Refusal,
    Sent,
    json_object,
)
from tests.fakes.server import Response
from tests.fakes.sockets import FakeSockets

MAX_BODY_BYTES = 20_000
MAX_GROUP_PARAM_BYTES = 15_000
SESSION_SECONDS = 90 * 60
TOKEN_SECONDS = 7200
TICKET_SECONDS = 90
TOPIC = "/v1.0/im/bot/messages/get"
SESSION_PATH = "/robot/sendBySession"
DM_PATH = "/v1.0/robot/oToMessages/batchSend"
GROUP_PATH = "/v1.0/robot/groupMessages/send"
# The worst reading: DingTalk does not say whether text alone can ping.
MASS_PING = re.compile(r"(?<![A-Za-z0-9_])@all(?![A-Za-z0-9_])|@所有人")
MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")  # no tables


class FakeDingTalk(FakePlatform):
    platform = "dingtalk"
    mass_ping = "@all @所有人"

    def __init__(self):
        super().__init__()
        self.bot_id, self.bot_name = "$:LWCP_v1:$fakeBot", "Desk Bot"
        self.robot_code = "dingfakerobot"
        self.credentials = {
            "app_key": "dingfakeappkey",
            "app_secret": "fake-dingtalk-app-secret",
            "path_secret": "fake-dingtalk-path-secret",
        }
        self.gives_staff_ids = True  # not for outsiders, nor before the robot is published
        self.acknowledgements = []
        self._issued = [self.credentials["app_secret"], self.credentials["path_secret"]]
        self._tokens, self._tickets, self._sessions = {}, {}, {}
        self._dm_of_staff, self._files, self._pushed = {}, {}, {}
        self._refusing = False
        self._sockets = FakeSockets(self._admits, self._offer_pushed, self._hear)

    def __enter__(self):
        self._sockets.__enter__()
        return super().__enter__()

    def __exit__(self, *details):
        self._sockets.__exit__(*details)
        super().__exit__(*details)

    @property
    def secrets(self):
        return list(self._issued)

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
        """In a group, "@Desk Bot" in the text is a mention too, and is taken out as DingTalk does."""
        text = f"@{self.bot_name} {text}" if mention and group else text
        session = self._issue("session")
        self._sessions[session] = (str(chat), time.time() + SESSION_SECONDS)
        payload = {
            "msgId": f"msg{next(self._numbers) if id is None else id}==",
            "createAt": int(time.time() * 1000),
            "conversationId": str(chat),
            "conversationType": "2" if group else "1",
            "chatbotUserId": self.bot_id,
            "robotCode": self.robot_code,
            "senderId": str(sender),
            "senderNick": sender_name,
            "sessionWebhook": f"{self.url}{SESSION_PATH}?session={session}",
            "sessionWebhookExpiredTime": int(self._sessions[session][1] * 1000),
            "msgtype": "text",
            "text": {"content": text.replace(f"@{self.bot_name}", "") if group else text},
        }
        if self.gives_staff_ids:
            payload["senderStaffId"] = f"staff-{sender}"
        if not group:
            self._dm_of_staff[f"staff-{sender}"] = str(chat)
            return payload
        mentioned = [{"dingtalkId": self.bot_id}] if f"@{self.bot_name}" in text else []
        return payload | {
            "conversationTitle": "Front desk",
            "isInAtList": bool(mentioned),
            "atUsers": mentioned,
        }

    def media_message(self, kind, content=b"", *, name=""):
        code = f"code/{next(self._numbers)}+=="
        self._files[code] = content
        details = {"downloadCode": code} | ({"fileName": name} if kind == "file" else {})
        return self.message_of_type("picture" if kind == "image" else kind, details)

    def message_of_type(self, message_type, content):
        payload = self.message("")
        del payload["text"]
        return payload | {"msgtype": message_type, "content": content}

    def store_file(self, code, content):
        self._files[code] = content

    def voice_message(self, transcript):
        return self.message_of_type(
            "audio", {"downloadCode": "voice", "duration": 3000, "recognition": transcript}
        )

    def quoting_message(self, text, quoted_text):
        quoted = {"msgId": f"msg{next(self._numbers)}==", "msgType": "text", "content": {"text": quoted_text}}
        return self.message(text) | {"text": {"content": text, "isReplyMsg": True, "repliedMsg": quoted}}

    def hook(self, payload, *, forged=False):
        secret = "a guess" if forged else self.credentials["app_secret"]
        timestamp = str(int(time.time() * 1000))
        sign = base64.b64encode(hmac.digest(secret.encode(), f"{timestamp}\n{secret}".encode(), "sha256"))
        headers = {"Content-Type": "application/json", "timestamp": timestamp, "sign": sign.decode()}
        return Hook(json.dumps(payload).encode(), headers, path_secret=self.credentials["path_secret"])

    def push(self, payload):
        with self._lock:
            frame_id = f"frame-{next(self._numbers)}"
            headers = {"contentType": "application/json", "messageId": frame_id, "topic": TOPIC}
            frame = {
                "specVersion": "1.0",
                "type": "CALLBACK",
                "headers": headers,
                "data": json.dumps(payload),
            }
            self._pushed[frame_id] = json.dumps(frame)
            self.send_frame(self._pushed[frame_id])

    def send_frame(self, frame):
        """DingTalk picks one of an app's sockets."""
        for connection in self._sockets.connections[-1:]:
            with suppress(ConnectionClosed):
                connection.send(frame)

    @property
    def unacknowledged(self):
        return len(self._pushed)

    @property
    def listeners(self):
        return len(self._sockets.connections)

    def drop_connections(self):
        self._sockets.drop_connections()

    def expire_token(self):
        self._tokens.clear()

    def end_sessions(self):
        """Refuse the session webhooks issued so far, ahead of the time that they were given."""
        self._sessions.clear()

    def refuse_credentials(self, refusing=True):
        self._refusing = refusing
        if refusing:
            self.expire_token()

    def _issue(self, kind):
        secret = f"fake-{kind}-{next(self._numbers)}"
        self._issued.append(secret)
        return secret

    def _route(self, request):
        if request.path == "/files":
            return self._serve_file(request)
        body = json_object(request)
        if request.path in (SESSION_PATH, DM_PATH, GROUP_PATH):
            self.attempts.append(body)
        if request.method != "POST" or body is None:
            raise refusal(400, "InvalidContentType")
        if request.path == SESSION_PATH:
            return self._reply(request, body)
        if request.path == "/v1.0/oauth2/accessToken":
            return self._issue_token(body)
        if request.path == "/v1.0/gateway/connections/open":
            return self._issue_ticket(body)
        if self._tokens.get(request.headers["x-acs-dingtalk-access-token"], 0) <= time.time():
            raise refusal(400, "InvalidAuthentication")
        if body.get("robotCode") not in (self.robot_code, self.credentials["app_key"]):
            raise refusal(400, "invalidParameter.robotCode.notExsit")
        if request.path in (DM_PATH, GROUP_PATH):
            return self._follow_script(body, lambda: self._show_proactive(request, body))
        if request.path == "/v1.0/robot/messageFiles/download":
            return self._locate_file(body)
        raise refusal(404, "InvalidAction.NotFound")

    def _knows(self, key, secret):
        ours = (self.credentials["app_key"], self.credentials["app_secret"])
        return (key, secret) == ours and not self._refusing

    def _issue_token(self, body):
        if not self._knows(body.get("appKey"), body.get("appSecret")):
            raise refusal(400, "invalidClientIdOrSecret")
        token = self._issue("token")
        self._tokens[token] = time.time() + TOKEN_SECONDS
        return Response({"accessToken": token, "expireIn": TOKEN_SECONDS})

    def _issue_ticket(self, body):
        if not self._knows(body.get("clientId"), body.get("clientSecret")):
            raise refusal(401, "authFailed")
        if {"type": "CALLBACK", "topic": TOPIC} not in body.get("subscriptions", []):
            raise refusal(400, "invalidParameter")
        ticket = self._issue("ticket")
        self._tickets[ticket] = time.time() + TICKET_SECONDS
        return Response({"endpoint": f"{self._sockets.url}/connect", "ticket": ticket})

    def _admits(self, path):
        (ticket,) = parse_qs(urlsplit(path).query).get("ticket", [""])
        return self._tickets.pop(ticket, 0) > time.time()

    def _offer_pushed(self, connection):
        with self._lock:
            for frame in self._pushed.values():
                connection.send(frame)

    def _hear(self, connection, frame):
        acknowledgement = json.loads(frame)
        json.loads(acknowledgement["data"])
        with self._lock:
            self.acknowledgements.append(acknowledgement)
            if acknowledgement["code"] == 200:
                self._pushed.pop(acknowledgement["headers"]["messageId"], None)

    def _locate_file(self, body):
        if body.get("downloadCode") not in self._files:
            raise refusal(400, "invalidParameter.robotCode.downloadCode")
        signature = self._issue("signature")
        self._files[signature] = self._files[body["downloadCode"]]
        return Response({"downloadUrl": f"{self.url}/files?Signature={signature}"})

    def _serve_file(self, request):
        assert "x-acs-dingtalk-access-token" not in request.headers, "the file store was sent the token"
        content = self._files.get(request.query.get("Signature"))
        return Response(b"<Error/>", 403) if content is None else Response(content)

    def _reply(self, request, body):
        chat, expires_at = self._sessions.get(request.query.get("session"), ("", 0))
        if expires_at <= time.time() or self._refusing:
            raise session_refusal(300001, "session 不存在")
        return self._follow_script(body, lambda: self._show_reply(request, chat, body))

    def _show_reply(self, request, chat, body):
        if len(request.body) > MAX_BODY_BYTES:
            raise session_refusal(460101, "message too long, exceed 20000 bytes")
        kind = body.get("msgtype")
        if kind not in ("text", "markdown") or not self._show(chat, kind == "markdown", body.get(kind, {})):
            raise session_refusal(400105, "unsupported msgtype, or a missing field")
        if body.get("at", {}).get("isAtAll"):
            self.mass_pings.append(self.sent[-1].text)
        return Response({"errcode": 0, "errmsg": "ok"})

    def _show_proactive(self, request, body):
        if body.get("msgKey") not in ("sampleText", "sampleMarkdown"):
            raise refusal(400, "invalidParameter.msgKey.invalid")
        if not isinstance(body.get("msgParam"), str):
            raise refusal(400, "invalidParameter.msgParam.invalid")
        limit = MAX_GROUP_PARAM_BYTES if request.path == GROUP_PATH else MAX_BODY_BYTES
        if len(body["msgParam"].encode()) > limit:
            raise refusal(400, "invalidParameter.msgParam.tooLong")
        receipt = {"processQueryKey": f"receipt-{next(self._numbers)}"}
        if request.path == GROUP_PATH:
            chat = body.get("openConversationId")
            if not chat or chat in self._dm_of_staff.values():
                raise refusal(400, "invalid.openConversationId")
        else:
            (staff_id,) = body["userIds"]
            chat = self._dm_of_staff.get(staff_id)
            receipt |= {"invalidStaffIdList": [] if chat else [staff_id], "flowControlledStaffIdList": []}
        if chat and not self._show(chat, body["msgKey"] == "sampleMarkdown", json.loads(body["msgParam"])):
            raise refusal(400, "invalidParameter.msgBody.invalid")
        return Response(receipt)

    def _show(self, chat, formatted, content):
        if not all(
            content.get(name, "").strip() for name in (("title", "text") if formatted else ("content",))
        ):
            return False
        text = visible_text(content["text"]) if formatted else content["content"]
        self.sent.append(Sent(chat, None, text, formatted, None))
        if MASS_PING.search(f"{text}\n{content.get('title', '')}"):
            self.mass_pings.append(text)
        return True

    def _scripted_refusal(self, step, body):
        by_session = "msgtype" in body
        if isinstance(step, RateLimited):
            # DingTalk is not known to name a wait. The header lets a test choose one.
            limited = session_refusal(410100, "too fast") if by_session else refusal(400, "send.too.fast")
            limited.response.headers["Retry-After"] = step.seconds
            return limited
        number, status, name = {
            REJECT_MARKUP: (400105, 400, "invalidParameter.msgBody.invalid"),
            SERVER_ERROR: (-1, 500, "system.error"),
            BLOCKED: (400102, 400, "send.forbidden"),
        }[step]
        return session_refusal(number, step) if by_session else refusal(status, name)


def visible_text(markdown):
    """A newline with no two spaces before it joins its lines."""
    breaks = {"softbreak": " ", "hardbreak": "\n"}
    blocks = []
    for block in MARKDOWN.parse(markdown):
        if block.type == "inline":
            shown = (token for token in block.children if token.type != "html_inline")
            blocks.append("".join(breaks.get(token.type, token.content) for token in shown))
        elif block.type in ("fence", "code_block"):
            blocks.append(block.content.rstrip("\n"))
    return "\n\n".join(blocks)


def refusal(status, code):
    return Refusal(Response({"code": code, "message": "The request was refused.", "requestid": "1"}, status))


def session_refusal(code, message):
    return Refusal(Response({"errcode": code, "errmsg": message}))
