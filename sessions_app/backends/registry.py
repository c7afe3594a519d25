"""The back ends by name."""

from importlib import import_module

from sessions_app.backends.base import Backend

# Imported on first use: each vendor's SDK takes a second or two to load.
_MODULES = {
    "openai": "sessions_app.backends.openai.backend",
    "anthropic": "sessions_app.backends.anthropic.backend",
    "echo": "sessions_app.backends.echo",
}
BACKEND_NAMES = tuple(_MODULES)

# What an agent's `extra_body` may not set: the conversation, and the shape of the reply that we read.
RESERVED_BODY_KEYS = frozenset(
    {"model", "messages", "system", "stream", "stream_options", "n", "cache_control"}
)


def get_backend(name: str) -> Backend:
    backend: Backend = import_module(_MODULES[name]).attempt
    return backend
