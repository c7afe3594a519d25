from django.db import models

from channels_app.models.channel import Channel
from sessions_app.models.base import TenantOwned
from sessions_app.models.fields import Secret


class GroupAlbum(TenantOwned):
    """An album whose parts are arriving in a group. Often only one part addresses the bot, so earlier parts
    wait here for that one. The row is deleted within minutes."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+", db_index=False)
    key_digest = models.CharField(max_length=64, editable=False)
    user_id = models.CharField(max_length=255)
    addresses_bot = models.BooleanField(default=False)
    encrypted_waiting_parts = models.TextField(blank=True, editable=False)

    waiting_parts = Secret(list)

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["channel", "key_digest"], name="one_row_per_album")]
        indexes = [models.Index(fields=["created_at"], name="album_by_age")]

    def __str__(self) -> str:
        return f"album {self.pk}"
