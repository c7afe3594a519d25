"""What an imported tenant needs from this install's operator. Use it in the tenant's scope."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from django.conf import settings

from channels_app.models import Channel
from config.ops.transfer.catalogue import is_secret
from config.ops.transfer.manifest import LENT, Manifest
from sessions_app.core.encryption import LEFT_BEHIND
from sessions_app.core.errors import WrongState
from sessions_app.models import Agent, Attachment, NamedModel, Tenant, Webhook
from sessions_app.models.changes import readable_secret
from sessions_app.outbound.guard import PrivateAddress, check_destination
from sessions_app.tenants.lending import lend
from sessions_app.tools.mcp.commands import VARIABLE, CommandRefused, require_listed


def borrow_again(tenant: Tenant, slugs: list[str]) -> Iterator[str]:
    """Lends it this operator's models of the same slugs. Yields what it could not."""
    for slug in slugs:
        refused = Attachment.objects.filter(refused_by=LENT + slug)
        try:
            loan, _ = lend(slug, tenant)
        except WrongState as error:
            refused.update(refused_by="")
            yield f"The lent model {slug}. {error.detail} Calls to it fail until you lend one with this slug."
        else:
            refused.update(refused_by=loan.model_identity)


def whatever_is_missing(manifest: Manifest) -> Iterator[str]:
    for table in (Agent, NamedModel, Channel, Webhook):
        for row in table.objects.order_by("pk"):
            subject = f"{table._meta.verbose_name} {getattr(row, 'slug', row.pk)}"
            absent = [name for name, value in vars(row).items() if is_secret(name) and value == LEFT_BEHIND]
            if names := ", ".join(name.removeprefix("encrypted_") for name in absent):
                yield f"The secrets of the {subject}: {names}. It fails until you give them again."
            yield from (f"For the {subject}: {one}" for one in _not_allowed(row))
    for one in manifest.staff:
        who = f"{one.username} <{one.email}>" if one.email else one.username
        rights = one.role + (", reads transcripts" if one.reads_transcripts else "")
        yield f"The staff member {who} ({rights}). Logins stay behind, so invite or add them here."


def _not_allowed(row: Agent | NamedModel | Channel | Webhook) -> Iterator[str]:
    """Only to tell the operator early. Each call and each start of a program is checked anyway."""
    urls = [getattr(row, "base_url", ""), getattr(row, "api_base", "")]
    if isinstance(row, Webhook):
        urls = [readable_secret(row, "url")]
    elif isinstance(row, NamedModel) and row.is_lent:
        urls = []
    elif isinstance(row, Agent):
        if row.backend == "claude_code" and not settings.THROUGHLINE_CLAUDE_CODE:
            yield "THROUGHLINE_CLAUDE_CODE is not set."
        for name, server in row.mcp_servers.items():
            urls.append(server.get("url"))
            try:
                if "command" in server:
                    require_listed(server)
            except CommandRefused:  # its message may quote a secret
                yield f"The command of its MCP server {name} is not in {VARIABLE}."
    for url in map(urlsplit, filter(None, urls)):
        port = url.port or (443 if url.scheme == "https" else 80)
        try:
            check_destination(url.hostname or "", port, (), settings.THROUGHLINE_PRIVATE_HOSTS)
        except PrivateAddress as refusal:
            yield str(refusal)
