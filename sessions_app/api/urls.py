from sessions_app.api import sessions
from sessions_app.api.base import route

urlpatterns = [
    route("sessions", sessions.SessionList),
    route("sessions/{session_id}", sessions.SessionDetail),
    route("sessions/{session_id}/conversation", sessions.Conversation),
]
