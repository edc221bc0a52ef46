"""The web process on its own: `uvicorn inkover.asgi:application`."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "inkover.settings")

application = get_asgi_application()
