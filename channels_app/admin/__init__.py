"""The admin's pages for channels, chats, sessions, deliveries and reset policies."""

# Importing a module registers its pages.
from channels_app.admin import channels, chats, deliveries, policies, sessions, turns, users  # noqa: F401
