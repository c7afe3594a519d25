from django.urls import re_path

from channels_app.api.openai import agents, completions, errors
from sessions_app.api.common.base import route

urlpatterns = [
    route("chat/completions", completions.ChatCompletions),
    route("models", agents.ModelList),
    route("models/{model_id}", agents.ModelDetail),
    re_path("", errors.unknown_route),
]
