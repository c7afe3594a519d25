"""The admin's pages for channels, chats, sessions, deliveries and reset policies."""

# Importing a module registers its pages.
from channels_app.admin import (  # noqa: F401
    alerts,
    approvals,
    channels,
    chats,
    deliveries,
    feedback,
    overheard,
    people,
    policies,
    sessions,
    turns,
    users,
)
