"""Rows that a request names. Another tenant's are missing, since the managers are scoped."""

from rest_framework import serializers

from sessions_app.api.problems import not_found
from sessions_app.api.serializers import SESSION_RELATIONS
from sessions_app.models import Agent, Session


def get_session(session_id: str) -> Session:
    session = Session.objects.select_related(*SESSION_RELATIONS).filter(pk=session_id).first()
    if session is None:
        raise not_found("session")
    return session


def get_agent(slug: str) -> Agent:
    agent = Agent.objects.select_related("tenant").filter(slug=slug).first()
    if agent is None:
        raise serializers.ValidationError({"agent": f"There is no agent {slug[:80]!r}."})
    return agent
