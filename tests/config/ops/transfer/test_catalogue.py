"""A new table or column fails here until someone has decided how it moves with a tenant."""

import re
from pathlib import Path

from django.db.models import JSONField

from config.ops.data.tables import fields_of, secret_columns, stored_models
from config.ops.transfer.catalogue import (
    INTEGER_IDS,
    OUR_APPS,
    STAYING_KEYS,
    STAYING_TABLES,
    carried_tables,
    is_secret,
)
from config.ops.transfer.values import kind_of, types_of
from sessions_app.models.fields import ExactJSONField
from tests.support.server import ROOT

OF_THE_INSTALL = {"OperatorModel", "OperatorKey", "OperatorRequest", "Pulse", "Submission", "SecondFactor"}

# Columns that could hold a secret, an integer id or a lent model's address, and that travel as they are.
# One that does hold such a thing needs the prefix `encrypted_`, `INTEGER_IDS` or `_OperatorsPart`.
SAFE_AS_THEY_ARE = """
Agent.announced Agent.extra_body Agent.fallbacks Agent.keep_warm_plan Agent.model_choices Agent.observed
Agent.tools_allow Agent.tools_approve Agent.tools_deny Agent.tools_staff AlertChat.telling AlertChat.told
ApiKey.digest ApiKey.scopes Attachment.model_copy Budget.announced Channel.admins Channel.allowed_origins
Channel.allowlist Channel.announced Channel.bot_digest Channel.observed Channel.set_up_digest
Chat.former_agents Chat.key_digest Chat.listed_memories Chat.listed_sessions Chat.unread_threads
ChatNote.unnamed_ids DayCount.digest Delivery.buttons Erasure.person Event.data GroupAlbum.key_digest
IdempotentRequest.digest InboundMessage.dedupe_digest InboundMessage.files_digest InboundMessage.unnamed_ids
KeepWarm.settings_digest KeepWarm.tools LogEntry.calls Message.attachment_ids Message.recalled
Message.replay Message.tool_calls NamedModel.announced NamedModel.extra_body NamedModel.observed
OverheardMessage.corrects OverheardMessage.edits OverheardMessage.key_digest OverheardMessage.shown_to
OverheardMessage.unnamed_ids RemoteConversation.digest RemoteConversation.state
ResetPolicy.notify_exclude_platforms Session.basis_digest Session.ended_under Session.last_request
Session.left_out Session.stale_through StoredPreview.after_number StoredPreview.handle Turn.cache_misses
Turn.left_out Turn.model_calls Turn.prompt_digest Webhook.announced Webhook.event_types Webhook.observed
Wording.key
"""


def carried_columns():
    return [(table, field) for table in carried_tables() for field in fields_of(table)]


def test_every_table_is_carried_or_declared_to_stay():
    ours = {table for table in stored_models() if Path(table._meta.app_config.path).parent == ROOT}
    assert {table._meta.app_label for table in ours} == set(OUR_APPS)  # whose migrations a file names
    left_out = [table for table in ours - set(carried_tables()) if table._meta.label not in STAYING_TABLES]
    assert {table.__name__ for table in left_out} <= OF_THE_INSTALL
    assert not [one for one in left_out for key in fields_of(one) if key.related_model in carried_tables()]


def test_every_key_stays_inside_the_tenant_or_is_declared_to_arrive_empty():
    keys = [(table, field) for table, field in carried_columns() if field.is_relation]
    outward = {(table, key.column) for table, key in keys if key.related_model not in carried_tables()}
    assert outward == STAYING_KEYS
    assert all(table._meta.get_field(column).null for table, column in STAYING_KEYS)


def test_every_column_is_of_a_kind_that_a_file_holds_and_every_secret_is_encrypted_anew():
    assert all(types_of(field) for _, field in carried_columns())
    carried = {(table, field.column) for table, field in carried_columns() if is_secret(field.column)}
    assert carried == {one for one in secret_columns() if one[0] in carried_tables()}


def test_every_column_that_could_hide_a_secret_or_an_id_has_been_looked_at():
    def could(table, field):
        if field.is_relation or is_secret(field.column) or (table, field.column) in INTEGER_IDS:
            return False
        if isinstance(field, JSONField | ExactJSONField):
            return True
        if types_of(field) == {int}:
            return bool(re.search(r"_id$|_pk$|^(last|first|after|through)_|_through$|cursor", field.name))
        return kind_of(field) in ("CharField", "TextField") and bool(
            re.search("secret|token|passw|sealed|signed|hmac|digest|hash|(^|_)key$", field.name)
        )

    found = {f"{table.__name__}.{field.name}" for table, field in carried_columns() if could(table, field)}
    assert sorted(found - set(SAFE_AS_THEY_ARE.split())) == []
