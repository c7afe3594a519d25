from sessions_app.models.agent import Agent
from sessions_app.models.chat import Chat, ChatType, Contact
from sessions_app.models.message import ChatNote, InboundMessage, Message
from sessions_app.models.policy import ResetPolicy
from sessions_app.models.session import Compaction, Session
from sessions_app.models.tenant import ApiKey, Membership, Tenant
from sessions_app.models.turn import Turn

__all__ = [
    "Agent",
    "ApiKey",
    "Chat",
    "ChatNote",
    "ChatType",
    "Compaction",
    "Contact",
    "InboundMessage",
    "Membership",
    "Message",
    "ResetPolicy",
    "Session",
    "Tenant",
    "Turn",
]
