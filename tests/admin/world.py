from django.apps import apps

from channels_app.models import DayCount, GroupAlbum, GroupThread, HeldPayload, StoredPreview
from sessions_app.models import (
    ErasureMark,
    IdempotentRequest,
    OperatorKey,
    OperatorModel,
    OperatorRequest,
    Pulse,
    RemoteConversation,
    SecondFactor,
    Submission,
)

NOT_A_TENANTS_TO_SEE = (
    DayCount,
    ErasureMark,
    GroupAlbum,
    GroupThread,
    HeldPayload,
    IdempotentRequest,
    OperatorKey,
    OperatorModel,
    OperatorRequest,
    Pulse,
    RemoteConversation,
    SecondFactor,
    StoredPreview,
    Submission,
)
MODELS = [
    model
    for model in apps.get_models()
    if model._meta.app_label.endswith("_app") and model not in NOT_A_TENANTS_TO_SEE
]
MARKUP = "<script>alert(1)</script>"
SAID = "zebra"
