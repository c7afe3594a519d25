"""The tables of this app. Almost every row belongs to a tenant; see `base.TenantOwned`."""

from sessions_app.models.agent import Agent
from sessions_app.models.approval import Approval
from sessions_app.models.attachment import Attachment
from sessions_app.models.audit import AuditEntry
from sessions_app.models.chat import Chat, ChatType, Contact
from sessions_app.models.erasure import Erasure, ErasureMark
from sessions_app.models.event import Event
from sessions_app.models.feedback import Feedback
from sessions_app.models.keep_warm import CacheGap, KeepWarm
from sessions_app.models.key import ApiKey, IdempotentRequest, OperatorKey, OperatorRequest
from sessions_app.models.memory import Memory, MemoryVersion
from sessions_app.models.message import ChatNote, InboundMessage, Message
from sessions_app.models.named_model import NamedModel, OperatorModel
from sessions_app.models.policy import ResetPolicy
from sessions_app.models.pulse import Pulse
from sessions_app.models.remote import RemoteConversation
from sessions_app.models.session import ArchivedSession, Compaction, Session
from sessions_app.models.sign_in import Invitation, SecondFactor
from sessions_app.models.submission import Submission
from sessions_app.models.tenant import Membership, Tenant
from sessions_app.models.turn import Turn
from sessions_app.models.usage import Budget, UsageDay
from sessions_app.models.webhook import Webhook, WebhookAttempt, WebhookSend

__all__ = [
    "Agent",
    "ApiKey",
    "Approval",
    "ArchivedSession",
    "Attachment",
    "AuditEntry",
    "Budget",
    "CacheGap",
    "Chat",
    "ChatNote",
    "ChatType",
    "Compaction",
    "Contact",
    "Erasure",
    "ErasureMark",
    "Event",
    "Feedback",
    "IdempotentRequest",
    "InboundMessage",
    "Invitation",
    "KeepWarm",
    "Membership",
    "Memory",
    "MemoryVersion",
    "Message",
    "NamedModel",
    "OperatorKey",
    "OperatorModel",
    "OperatorRequest",
    "Pulse",
    "RemoteConversation",
    "ResetPolicy",
    "SecondFactor",
    "Session",
    "Submission",
    "Tenant",
    "Turn",
    "UsageDay",
    "Webhook",
    "WebhookAttempt",
    "WebhookSend",
]
