"""The page of an agent, and the parts of its form that named models share."""

from sessions_app.admin.agents import pages  # noqa: F401
