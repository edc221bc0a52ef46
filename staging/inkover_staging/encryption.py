"""Secrets that Inkover must be able to read again, kept under a key that derives from SECRET_KEY.

A model holds only the ciphertext, so no dump, error page or log line can show the secret.
"""

from base64 import urlsafe_b64encode
from contextlib import suppress
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import connections, models
from django.utils.crypto import salted_hmac

from inkover_staging.errors import InvalidInput


class Undecryptable(InvalidInput):
    """It was encrypted under a key that this process does not have."""


def _cipher(secret_key: str) -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("inkover.encryption", "", secret_key, algorithm="sha256").digest()))


def _ciphers() -> MultiFernet:
    return MultiFernet(map(_cipher, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]))


def encrypt(secret: str) -> str:
    return secret and _ciphers().encrypt(secret.encode()).decode()


def decrypt(ciphertext: str, what: str, remedy: str) -> str:
    try:
        return ciphertext and _ciphers().decrypt(ciphertext).decode()
    except InvalidToken:
        raise Undecryptable(
            f"{what} cannot be decrypted: it was stored under another SECRET_KEY. "
            f"Put that one in SECRET_KEY_FALLBACKS, or {remedy}."
        ) from None


class EncryptedField(models.TextField):
    """Holds what `encrypt` gave."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["editable"] = False
        super().__init__(*args, **kwargs)


def encrypt_anew(*, using: str, **kwargs: Any) -> None:
    """After `migrate`, nothing stored needs SECRET_KEY_FALLBACKS any more."""
    tables = connections[using].introspection.table_names() if settings.SECRET_KEY_FALLBACKS else []
    for model in (model for model in apps.get_models() if model._meta.db_table in tables):
        for name in (field.name for field in model._meta.fields if isinstance(field, EncryptedField)):
            rows = model._base_manager.using(using)
            for old in list(rows.values_list(name, flat=True)):
                with suppress(InvalidToken):
                    rows.filter(**{name: old}).update(**{name: _ciphers().rotate(old).decode()})
