"""The admin pages of this app, registered on import. Pages that also show channels are in channels_app."""

from sessions_app.admin import (  # noqa: F401
    agents,
    contacts,
    invitations,
    keys,
    memories,
    named_models,
    records,
    tenants,
    usage,
    webhooks,
)
