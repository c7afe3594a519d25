from django.db import models

from channels_app.models.channel import Channel
from sessions_app.models.base import TenantOwned, tenant_field
from sessions_app.models.fields import Secret, id_field


class HeldPayload(TenantOwned):
    """What a platform sent while its tenant was moving. It is admitted, and deleted, when the move ends."""

    tenant = tenant_field(db_index=False)
    id = id_field("hld")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+")
    encrypted_payload = models.TextField(blank=True, editable=False)

    payload = Secret(dict)

    class Meta(TenantOwned.Meta):
        indexes = [models.Index(fields=["tenant", "created_at", "id"], name="held_in_order")]

    def __str__(self) -> str:
        return self.pk
