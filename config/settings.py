"""Settings. Every variable is optional; docs/configuration.md lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from config.home import prepare_home, stored_secret_key

BASE_DIR = Path(__file__).resolve().parent.parent
env = environ.Env()


def comma_separated(name: str) -> list[str]:
    return [item.strip() for item in env.list(name, default=[]) if item.strip()]


THROUGHLINE_HOME = prepare_home(env.str("THROUGHLINE_HOME", ""), BASE_DIR)
THROUGHLINE_PUBLIC_URL = env.str("THROUGHLINE_PUBLIC_URL", "").strip().rstrip("/")
THROUGHLINE_PRIVATE_HOSTS = comma_separated("THROUGHLINE_PRIVATE_HOSTS")
THROUGHLINE_MCP_COMMANDS = env.ENVIRON.get("THROUGHLINE_MCP_COMMANDS", "")
THROUGHLINE_CLAUDE_CODE = env.bool("THROUGHLINE_CLAUDE_CODE", False)
THROUGHLINE_WEB_THREADS = env.int("THROUGHLINE_WEB_THREADS", 8)

THROUGHLINE_MAX_BODY_BYTES = env.int("THROUGHLINE_MAX_BODY_BYTES", 1024 * 1024)
THROUGHLINE_MAX_JSON_DEPTH = env.int("THROUGHLINE_MAX_JSON_DEPTH", 64)
THROUGHLINE_MAX_MESSAGE_CHARS = env.int("THROUGHLINE_MAX_MESSAGE_CHARS", 100_000)
THROUGHLINE_MAX_ID_CHARS = min(env.int("THROUGHLINE_MAX_ID_CHARS", 255), 255)  # the columns' width
THROUGHLINE_MAX_WAITING_MESSAGES = env.int("THROUGHLINE_MAX_WAITING_MESSAGES", 100)
THROUGHLINE_MAX_JOBS_PER_CHAT = env.int("THROUGHLINE_MAX_JOBS_PER_CHAT", 50)
THROUGHLINE_MIN_JOB_SECONDS = env.int("THROUGHLINE_MIN_JOB_SECONDS", 60)
THROUGHLINE_MAX_JOB_TOKENS = env.int("THROUGHLINE_MAX_JOB_TOKENS", 200_000)
THROUGHLINE_WAIT_SECONDS = env.float("THROUGHLINE_WAIT_SECONDS", 60)

DEBUG = env.bool("DEBUG", False)
# Read raw: django-environ takes a value that starts with "$" for the name of another variable.
SECRET_KEY = env.ENVIRON.get("SECRET_KEY") or stored_secret_key(THROUGHLINE_HOME)
SECRET_KEY_FALLBACKS = comma_separated("SECRET_KEY_FALLBACKS")
ALLOWED_HOSTS = comma_separated("ALLOWED_HOSTS") or ["localhost", "127.0.0.1", "[::1]"]
if THROUGHLINE_PUBLIC_URL:
    _public = urlsplit(THROUGHLINE_PUBLIC_URL)
    if _public.scheme not in ("http", "https") or not _public.hostname:
        raise environ.ImproperlyConfigured("THROUGHLINE_PUBLIC_URL must look like https://bots.example.com")
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "channels",
    "sessions_app",
    "channels_app",
    "cron_app",
    "config",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "sessions_app.admin.scope.staff_scope_middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
ASGI_APPLICATION = "config.asgi.application"
APPEND_SLASH = False  # routes match with and without it, so that no POST is redirected
DATA_UPLOAD_MAX_MEMORY_SIZE = THROUGHLINE_MAX_BODY_BYTES

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

_database: dict[str, Any] = (
    env.db("DATABASE_URL")
    if env.str("DATABASE_URL", "")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": THROUGHLINE_HOME / "throughline.sqlite3"}
)
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["ENGINE"] = "config.sqlite"
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",  # a deferred transaction fails when it turns from reading to writing
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
elif _database["ENGINE"] == "django.db.backends.postgresql":
    _database["CONN_HEALTH_CHECKS"] = True
    _database.setdefault("OPTIONS", {})["pool"] = {
        "min_size": 2,
        "max_size": env.int("THROUGHLINE_DATABASE_POOL", 10),
        "timeout": 10,
    }
else:
    raise environ.ImproperlyConfigured("DATABASE_URL must start with postgres:// or sqlite://")
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = env.str("REDIS_URL", "")
_redis_prefix = env.str("THROUGHLINE_REDIS_PREFIX", "throughline")
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
CACHES: dict[str, dict[str, Any]]
CHANNEL_LAYERS: dict[str, dict[str, Any]]
if REDIS_URL:
    _redis_timeouts = {"socket_connect_timeout": 1, "socket_timeout": 2}
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "global_keyprefix": f"{_redis_prefix}:",
        "max_retries": 0,
        **_redis_timeouts,
    }
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.redis.RedisCache",
            "LOCATION": REDIS_URL,
            "KEY_PREFIX": _redis_prefix,
            "OPTIONS": _redis_timeouts,
        }
    }
    # Not RedisChannelLayer: on redis-py 8 its receive() times out after five idle seconds.
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [REDIS_URL], "prefix": _redis_prefix},
        }
    }
else:
    CELERY_BROKER_URL = "memory://localhost"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.02}
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    CHANNEL_LAYERS = {"default": {"BACKEND": "config.channel_layer.ThreadSafeInMemoryLayer"}}

# Turns mostly wait on a model, so threads serve. That pool ignores time limits: calls have their own.
CELERY_WORKER_POOL = "config.worker_pool:TwoLanePool"
# With a limit, waiting turns would keep deliveries in the broker, and the memory transport stalls.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_CONCURRENCY = env.int("THROUGHLINE_WORKER_THREADS", 64)
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # a sweep makes up for a lost message; a webhook must not wait
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"  # keeps no file, since sweeps need no memory

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "Simplified Chinese")]
TIME_ZONE = "UTC"
USE_TZ = True

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # no collectstatic step
MEDIA_ROOT = THROUGHLINE_HOME / "media"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": env.str("THROUGHLINE_LOG_LEVEL", "INFO").upper()},
    "loggers": {
        "django": {"handlers": [], "level": "INFO"},
        "celery": {"level": "WARNING"},
        "markdown_it": {"level": "WARNING"},
        # These log URLs and headers, which hold tokens.
        **{name: {"level": "WARNING"} for name in ("httpx2", "httpcore2", "openai", "anthropic")},
        # The MCP SDK's, which log servers' raw messages even as errors.
        **{name: {"level": "CRITICAL"} for name in ("mcp", "client")},
    },
}
