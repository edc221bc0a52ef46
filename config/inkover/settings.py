"""Settings of the standalone service, read from the environment. docs/settings.md lists the variables."""

from typing import Any

from inkover import environment, lanes, logs
from inkover_staging.tasks import TICK_SECONDS

INKOVER_HOME = environment.home()
SECRET_KEY = environment.secret_key(INKOVER_HOME)
SECRET_KEY_FALLBACKS = environment.text("INKOVER_SECRET_KEY_FALLBACKS").split()
DEBUG = False
TIME_ZONE = environment.time_zone()

DATABASES = {"default": environment.database(INKOVER_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "inkover",
    "inkover_agents",
    "inkover_approvals",
    "inkover_staging",
    "inkover_audit",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "simple_history",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "inkover.static.StaticFiles",
    "inkover.turns.TakeTurns",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "simple_history.middleware.HistoryRequestMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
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
ROOT_URLCONF = "inkover.standalone_urls"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

STATIC_URL = "static/"
WHITENOISE_USE_FINDERS = True  # Straight from the apps, with no collectstatic.

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
INKOVER_URL = ""
if _public := environment.public_url():
    INKOVER_URL = f"{_public.scheme}://{_public.netloc}"
    ALLOWED_HOSTS += [f"[{_public.hostname}]" if "[" in _public.netloc else str(_public.hostname)]
    CSRF_TRUSTED_ORIGINS = [INKOVER_URL]
    if _public.scheme == "https":
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SECURE_SSL_HOST = _public.netloc
        SECURE_REDIRECT_EXEMPT = [r"^(healthz|livez)$"]
        SECURE_HSTS_SECONDS = 365 * 24 * 3600
        # Whether HSTS covers other hosts of the domain is for the domain's owner to say.
        SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

globals().update(environment.mail())
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = SERVER_EMAIL = environment.text("INKOVER_FROM_EMAIL", "inkover@localhost")

INKOVER_WEBHOOK_URLS = environment.text("INKOVER_WEBHOOK_URLS").replace(",", " ").split()
INKOVER_REQUESTS_A_MINUTE = environment.count("INKOVER_REQUESTS_A_MINUTE", 6000, most=1_000_000)
INKOVER_DIGEST_MINUTES = environment.count("INKOVER_DIGEST_MINUTES", 30, least=0, most=7 * 24 * 60)
INKOVER_RETENTION_DAYS = environment.count("INKOVER_RETENTION_DAYS", 0, least=0, most=36_500)
INKOVER_WEB_CONNECTIONS = environment.count("INKOVER_WEB_CONNECTIONS", 16)

LOGGING = logs.configuration(environment.log_level(), environment.log_format() == "json", SECRET_KEY)

# The broker and the cache are what the web and worker processes share besides the database.
CACHES: dict[str, dict[str, Any]]
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
if REDIS_URL := environment.redis_url():
    _timeouts = {"socket_timeout": 10, "socket_connect_timeout": 5}
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "inkover:", **_timeouts}
    if REDIS_URL.startswith("rediss:") and "ssl_" not in REDIS_URL:  # Celery's own default trusts any certificate.
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    _cache = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL, "OPTIONS": _timeouts}
else:
    CELERY_BROKER_URL = "filesystem://localhost"
    CELERY_BROKER_TRANSPORT = "inkover.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(INKOVER_HOME / "broker")}
    _cache = {"BACKEND": "django.core.cache.backends.filebased.FileBasedCache", "LOCATION": str(INKOVER_HOME / "cache")}
CACHES = {"default": {**_cache, "KEY_PREFIX": "inkover"}}

CELERY_TASK_QUEUES: dict[str, Any] = {lane: {} for lane in lanes.ALL}
CELERY_TASK_DEFAULT_QUEUE = lanes.RUNS
CELERY_TASK_ROUTES = lanes.ROUTES
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "inkover.pool:LanePool"
CELERY_WORKER_CONCURRENCY = environment.count("INKOVER_CONCURRENCY", 8)
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # No cap: runs that wait for a thread would use it up and hold back other lanes.
CELERY_WORKER_ENABLE_REMOTE_CONTROL = bool(REDIS_URL)
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"  # One tick needs no file to remember it.
CELERY_BEAT_SCHEDULE = {
    # A tick that waited through the next one is dropped, so that a worker never works off a pile of them.
    "tick": {"task": "inkover.tick", "schedule": TICK_SECONDS, "options": {"expires": 2 * TICK_SECONDS}}
}
