from sessions_app.api import chains, chats, sessions
from sessions_app.api.base import route

urlpatterns = [
    route("chats", chats.ChatList),
    route("chats/{chat_id}", chats.ChatDetail),
    route("sessions", chains.Sessions),
    route("sessions/{session_id}", sessions.SessionDetail),
    route("sessions/{session_id}/conversation", sessions.Conversation),
    route("sessions/{session_id}/continue", chains.Continue),
    route("sessions/{session_id}/interrupt", chains.Interrupt),
    route("sessions/{session_id}/archive", chains.Archive),
    route("sessions/{session_id}/tree", chains.Tree),
    route("sessions/{session_id}/export", chains.Export),
]
