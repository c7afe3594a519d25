"""Settings. Every variable is optional; docs/configuration.md lists them."""

import ssl
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from config.environment import Environment, raise_open_file_limit
from config.home import DATABASE_FILE, KEY_FILE, prepare_home, stored_private_hosts, stored_secret_key
from config.secret_key import stand_in_key

BASE_DIR = Path(__file__).resolve().parent.parent
env = Environment()

THROUGHLINE_HOME = prepare_home(env.str("THROUGHLINE_HOME", ""), BASE_DIR)
THROUGHLINE_PUBLIC_URL = env.str("THROUGHLINE_PUBLIC_URL", "").strip().rstrip("/")
THROUGHLINE_PRIVATE_HOSTS = env.comma_separated("THROUGHLINE_PRIVATE_HOSTS")
THROUGHLINE_PRIVATE_HOSTS += stored_private_hosts(THROUGHLINE_HOME)
THROUGHLINE_MCP_COMMANDS = env.ENVIRON.get("THROUGHLINE_MCP_COMMANDS", "")
THROUGHLINE_MAX_MCP_SERVERS = max(env.int("THROUGHLINE_MAX_MCP_SERVERS", 100), 1)
THROUGHLINE_CLAUDE_CODE = env.bool("THROUGHLINE_CLAUDE_CODE", False)
THROUGHLINE_WEB_THREADS = env.int("THROUGHLINE_WEB_THREADS", 8)
# Requests, sockets and connectors, each with a reserve as large again, leave a quarter of the descriptors.
THROUGHLINE_MAX_CONNECTIONS = env.int("THROUGHLINE_MAX_CONNECTIONS", min(1000, raise_open_file_limit() // 8))
THROUGHLINE_MAX_RUNNING_TURNS = env.int("THROUGHLINE_MAX_RUNNING_TURNS", 50)
if THROUGHLINE_MAX_RUNNING_TURNS < 1:  # no message would ever be answered
    raise environ.ImproperlyConfigured("THROUGHLINE_MAX_RUNNING_TURNS must be at least 1")
THROUGHLINE_DRAIN_SECONDS = env.float("THROUGHLINE_DRAIN_SECONDS", 8)  # container managers kill after ten
THROUGHLINE_TRUSTED_PROXIES = env.addresses("THROUGHLINE_TRUSTED_PROXIES")
THROUGHLINE_METRICS_TOKEN = env.ENVIRON.get("THROUGHLINE_METRICS_TOKEN", "").strip()
THROUGHLINE_PACE_SENDS = env.bool("THROUGHLINE_PACE_SENDS", True)
THROUGHLINE_CHANNEL_LOG_DAYS = env.int("THROUGHLINE_CHANNEL_LOG_DAYS", 7)

THROUGHLINE_MAX_BODY_BYTES = env.int("THROUGHLINE_MAX_BODY_BYTES", 1024 * 1024)
THROUGHLINE_MAX_JSON_DEPTH = env.int("THROUGHLINE_MAX_JSON_DEPTH", 64)
THROUGHLINE_MAX_MESSAGE_CHARS = env.int("THROUGHLINE_MAX_MESSAGE_CHARS", 100_000)
THROUGHLINE_MAX_ID_CHARS = min(env.int("THROUGHLINE_MAX_ID_CHARS", 255), 255)  # the columns' width
THROUGHLINE_MAX_WAITING_MESSAGES = env.int("THROUGHLINE_MAX_WAITING_MESSAGES", 100)
THROUGHLINE_MAX_ATTACHMENT_BYTES = env.int("THROUGHLINE_MAX_ATTACHMENT_BYTES", 20 * 1024 * 1024)
THROUGHLINE_MAX_JOBS_PER_CHAT = env.int("THROUGHLINE_MAX_JOBS_PER_CHAT", 50)
THROUGHLINE_MIN_JOB_SECONDS = env.int("THROUGHLINE_MIN_JOB_SECONDS", 60)
THROUGHLINE_MAX_JOB_TOKENS = env.int("THROUGHLINE_MAX_JOB_TOKENS", 200_000)
THROUGHLINE_MAX_WEBHOOKS = env.int("THROUGHLINE_MAX_WEBHOOKS", 10)
THROUGHLINE_REQUESTS_PER_MINUTE = env.int("THROUGHLINE_REQUESTS_PER_MINUTE", 6000)
THROUGHLINE_WAIT_SECONDS = env.float("THROUGHLINE_WAIT_SECONDS", 60)
THROUGHLINE_COMPLETION_WAIT_SECONDS = env.float("THROUGHLINE_COMPLETION_WAIT_SECONDS", 3600)

DEBUG = env.bool("DEBUG", False)
ALLOWED_HOSTS = env.comma_separated("ALLOWED_HOSTS") or ["localhost", "127.0.0.1", "[::1]"]
if THROUGHLINE_PUBLIC_URL:
    _public = urlsplit(THROUGHLINE_PUBLIC_URL)
    if _public.scheme not in ("http", "https") or not _public.hostname:
        raise environ.ImproperlyConfigured("THROUGHLINE_PUBLIC_URL must look like https://bots.example.com")
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
    # Only a proxy that we trust can say whether a request came over TLS.
    if _public.scheme == "https" and THROUGHLINE_TRUSTED_PROXIES:
        SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
        SECURE_SSL_HOST = _public.netloc  # our own port speaks no TLS
        SECURE_HSTS_SECONDS = 180 * 24 * 3600
        SECURE_REDIRECT_EXEMPT = [r"^(?!admin|\Z)"]  # a POST is never redirected
# HSTS for subdomains and browsers' preload lists would bind hosts that are not ours.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "unfold.contrib.filters",
    "config.admin_app.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "config.admin_app.AllauthAccountConfig",
    "allauth.socialaccount",
    "django_otp.plugins.otp_static",
    "django_otp.plugins.otp_totp",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "channels",
    "sessions_app",
    "channels_app",
    "cron_app",
    "config",
]

MIDDLEWARE = [
    "config.web.probes.probe_middleware",
    "django.middleware.security.SecurityMiddleware",
    "channels_app.inbound.webhooks.webhook_middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "sessions_app.admin.common.scope.staff_scope_middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "sessions_app.admin.common.once.once_middleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "config.urls"
CSRF_FAILURE_VIEW = "config.admin.problems.csrf_failure"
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
            # Not in templatetags/, which unfold imports while it is itself half imported.
            "libraries": {
                "throughline": "sessions_app.admin.common.tags",
                "health": "channels_app.admin.health_tags",
                "refusals": "config.admin.refusals",
            },
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

_database_url = env.server_url("DATABASE_URL")
_database: dict[str, Any] = (
    env.db_url_config(_database_url)
    if _database_url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": THROUGHLINE_HOME / DATABASE_FILE}
)
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["ENGINE"] = "config.database.sqlite"
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",  # a deferred transaction fails when it turns from reading to writing
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA wal_autocheckpoint=4000",
    }
elif _database["ENGINE"] == "django.db.backends.postgresql":
    _database["ENGINE"] = "config.database.postgresql"
    _database["OPTIONS"] = {
        "pool": {"min_size": 1, "max_size": env.int("THROUGHLINE_DATABASE_POOL", 10)},
        "connect_timeout": 5,
        **_database.get("OPTIONS", {}),
    }
else:
    raise environ.ImproperlyConfigured("DATABASE_URL must start with postgres:// or sqlite://")
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

THROUGHLINE_KEY_WAS_LOST = env.bool("THROUGHLINE_KEY_WAS_LOST", False)
SECRET_KEY_FALLBACKS = env.comma_separated("SECRET_KEY_FALLBACKS")
_key = env.ENVIRON.get("SECRET_KEY")
if not (_key or THROUGHLINE_KEY_WAS_LOST):
    _key = stand_in_key(THROUGHLINE_HOME / KEY_FILE, _database, SECRET_KEY_FALLBACKS)
SECRET_KEY = _key or stored_secret_key(THROUGHLINE_HOME)

REDIS_URL = env.server_url("REDIS_URL")
_redis_prefix = env.str("THROUGHLINE_REDIS_PREFIX", "throughline")
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
CACHES: dict[str, dict[str, Any]]
CHANNEL_LAYERS: dict[str, dict[str, Any]]
if REDIS_URL:
    _redis_timeouts = {"socket_connect_timeout": 1, "socket_timeout": 2}
    CELERY_BROKER_URL = REDIS_URL
    if urlsplit(REDIS_URL).scheme == "rediss":  # Celery would trust any certificate, unlike the cache
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "global_keyprefix": f"{_redis_prefix}:",
        "max_retries": 0,
        "priority_steps": [0],  # or each queue is four lists
        "ack_emulation": False,  # a sweep makes up for a message that a dead worker had taken
        **_redis_timeouts,
    }
    CACHES = {
        "default": {
            "BACKEND": "config.runtime.redis_cache.RedisCache",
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
    CELERY_BROKER_TRANSPORT = "config.runtime.memory_broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {}
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
            "OPTIONS": {"MAX_ENTRIES": 50_000},
        }
    }
    CHANNEL_LAYERS = {"default": {"BACKEND": "config.runtime.channel_layer.ThreadSafeInMemoryLayer"}}

# Turns mostly wait on a model, so threads serve. That pool ignores time limits: calls have their own.
CELERY_WORKER_POOL = "config.runtime.worker_pool:LanedPool"
# With a limit, waiting turns would keep deliveries in the broker, and the memory transport stalls.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_CONCURRENCY = env.int("THROUGHLINE_WORKER_THREADS", 200)
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # a sweep makes up for a lost message; a webhook must not wait
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULER = "config.runtime.beat:PulsingScheduler"

REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": "sessions_app.api.common.openapi.Schema"}
SPECTACULAR_SETTINGS = {
    "TITLE": "Throughline",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": r"(/api)?/v1",
    "SCHEMA_COERCE_PATH_PK_SUFFIX": False,
    "PREPROCESSING_HOOKS": ["sessions_app.api.common.openapi.without_closing_slashes"],
    "POSTPROCESSING_HOOKS": [],
}

UNFOLD = {
    "SITE_TITLE": "Throughline",
    "SITE_HEADER": "Throughline",
    "SITE_SUBHEADER": "config.admin.navigation.version_label",
    "SITE_SYMBOL": "conversion_path",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/throughline/icon.svg"}],
    "STYLES": ["/static/throughline/admin.css"],
    "SCRIPTS": ["/static/throughline/keyboard.js", "/static/throughline/admin.js"],
    "DASHBOARD_CALLBACK": "config.admin.dashboard.dashboard",
    "ENVIRONMENT": "config.admin.navigation.time_zone_label",
    "ACCOUNT": {"navigation": "config.sign_in.pages.account_links"},
    "SIDEBAR": {"navigation": "config.admin.navigation.sidebar", "show_all_applications": True},
}
FORMAT_MODULE_PATH = "config.formats"
LOGIN_REDIRECT_URL = "admin:index"

THROUGHLINE_REQUIRE_SECOND_FACTOR = env.switch("THROUGHLINE_REQUIRE_SECOND_FACTOR", False)
THROUGHLINE_PASSWORDS = env.switch("THROUGHLINE_PASSWORDS", True)
THROUGHLINE_OIDC_ISSUER = env.issuer("THROUGHLINE_OIDC_ISSUER")
THROUGHLINE_OIDC_CLIENT_ID = env.ENVIRON.get("THROUGHLINE_OIDC_CLIENT_ID", "").strip()
THROUGHLINE_OIDC_CLIENT_SECRET = env.ENVIRON.get("THROUGHLINE_OIDC_CLIENT_SECRET", "").strip()
THROUGHLINE_OIDC_NAME = env.ENVIRON.get("THROUGHLINE_OIDC_NAME", "").strip() or "SSO"
if bool(THROUGHLINE_OIDC_ISSUER) != bool(THROUGHLINE_OIDC_CLIENT_ID):
    raise environ.ImproperlyConfigured("Set both THROUGHLINE_OIDC_ISSUER and THROUGHLINE_OIDC_CLIENT_ID")
if not (THROUGHLINE_PASSWORDS or THROUGHLINE_OIDC_ISSUER):
    raise environ.ImproperlyConfigured("THROUGHLINE_PASSWORDS=false needs THROUGHLINE_OIDC_ISSUER")
SOCIALACCOUNT_ADAPTER = "config.sign_in.oidc.Outcomes"
OTP_TOTP_ISSUER = " ".join(filter(None, ["Throughline", urlsplit(THROUGHLINE_PUBLIC_URL).hostname]))
OTP_TOTP_SYNC = False  # it would learn slow typing as the phone's drift
OTP_STATIC_THROTTLE_FACTOR = 0  # recovery codes are too long to guess, so nobody can block them by trying

# A session ends when the back end that began it leaves this list.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *(["django.contrib.auth.backends.ModelBackend"] if THROUGHLINE_PASSWORDS else []),
    "sessions_app.tenants.logins.PasswordlessBackend",
]
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # so that a stranger cannot lock anyone out
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = False
AXES_LOCKOUT_CALLABLE = "config.admin.accounts.locked_out"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "Simplified Chinese")]
LOCALE_PATHS = [BASE_DIR / "config" / "locale"]
TIME_ZONE = "UTC"
MACHINE_TZ = env.ENVIRON.get("TZ", "")  # for `init`, since Django is about to overwrite the variable
USE_TZ = True

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # no collectstatic step
MEDIA_ROOT = THROUGHLINE_HOME / "media"

_log_format = env.choice("THROUGHLINE_LOG_FORMAT", ("text", "json"), "text")
_log_level = env.choice("THROUGHLINE_LOG_LEVEL", ("debug", "info", "warning", "error", "critical"), "info")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "config.runtime.logs.JsonFormatter"},
    },
    "filters": {"path_secrets": {"()": "config.runtime.logs.HidePathSecrets"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["console"], "level": _log_level.upper()},
    "loggers": {
        "django": {"handlers": [], "level": "INFO"},
        "django.request": {"filters": ["path_secrets"]},
        "axes": {"level": "WARNING"},
        "celery": {"level": "WARNING"},
        "kombu": {"level": "WARNING"},
        "psycopg.pool": {"level": "WARNING"},
        "markdown_it": {"level": "WARNING"},
        "versioningit": {"level": "WARNING"},
        # These log URLs and headers, which hold tokens.
        **{name: {"level": "WARNING"} for name in ("httpx2", "httpcore2", "websockets", "urllib3")},
        # The MCP SDK's, which log servers' raw messages even as errors.
        **{name: {"level": "CRITICAL"} for name in ("mcp", "client")},
    },
}
