from django.db import models

from channels_app.models.channel import Channel
from sessions_app.models.base import TenantOwned
from sessions_app.models.fields import Secret


class Connection(TenantOwned):
    """Which process polls or holds the socket for a channel, and how far it has read."""

    channel = models.OneToOneField(Channel, models.CASCADE, primary_key=True, related_name="connection")
    lease = models.CharField(max_length=32, blank=True, editable=False)
    lease_ends_at = models.DateTimeField(null=True, blank=True)
    connected_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True, help_text="Why the connection last failed.")
    refused_at = models.DateTimeField(
        null=True, blank=True, help_text="When its credentials were last refused."
    )
    encrypted_cursor = models.TextField(blank=True, editable=False)
    cursor_account = models.CharField(max_length=64, blank=True, editable=False)

    cursor = Secret(str)

    def __str__(self) -> str:
        return self.channel_id


class Route(TenantOwned):
    """What a platform needs with each message to one of its chats: reply addresses, tokens and ids."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+", db_index=False)
    external_id = models.CharField("chat id", max_length=255)
    encrypted_values = models.TextField(blank=True, editable=False)

    values = Secret(dict)

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["channel", "external_id"], name="one_route_per_chat")]

    def __str__(self) -> str:
        return self.external_id
