"""Attachments' bytes, in Django's default storage. Each attachment has its own folder, so that a file left by
a crashed worker is deleted with the row too."""

import logging
import secrets
from contextlib import suppress

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

logger = logging.getLogger(__name__)


def save(folder: str, content: bytes) -> str:
    return default_storage.save(f"{folder}/{secrets.token_hex(16)}", ContentFile(content))


def read(stored_name: str) -> bytes | None:
    """None if the file cannot be read. Each storage back end raises its own errors."""
    try:
        with default_storage.open(stored_name) as file:
            return bytes(file.read()) or None
    except Exception as error:
        logger.warning("Could not read %s from storage (%s).", stored_name, type(error).__name__)
        return None


def delete(stored_name: str) -> None:
    default_storage.delete(stored_name)


def delete_folder(folder: str) -> None:
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(folder)[1]:
            default_storage.delete(f"{folder}/{name}")
        default_storage.delete(folder)


def delete_tree(folder: str) -> None:
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(folder)[0]:
            delete_tree(f"{folder}/{name}")
    delete_folder(folder)
