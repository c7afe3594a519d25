"""Unpacking a backup into a home that holds no data."""

import gzip
import os
import secrets
import shutil
import tarfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import CommandError

from config.home import (
    DATABASE_FILE,
    KEY_FILE,
    PRIVATE_HOSTS_FILE,
    generated_keys,
    read_key,
    store_private_hosts,
    stored_private_hosts,
)
from config.ops.data.backing_up import MEDIA_FOLDER
from config.ops.data.embedded import read_only
from config.ops.data.in_use import not_served

_SINGLE_FILES = (DATABASE_FILE, KEY_FILE, PRIVATE_HOSTS_FILE)


def restore(archive: Path, database: Path) -> list[str]:
    """Returns warnings. The home changes only after the whole archive is unpacked and checked."""
    home, media = settings.THROUGHLINE_HOME, Path(settings.MEDIA_ROOT)
    with not_served(database), TemporaryDirectory(dir=home, prefix=".restore-") as folder:
        _require_empty(database, media)
        _unpack(archive, staged := Path(folder))
        warnings = _check(staged, archive)
        _require_empty(database, media)  # unpacking may have taken minutes
        if hosts := stored_private_hosts(staged):
            store_private_hosts(home, hosts)
            # Warn, since on another machine these addresses may belong to other services.
            warnings.append(f"Tenants may call {', '.join(hosts)}, as {home / PRIVATE_HOSTS_FILE} now says.")
        if (staged / KEY_FILE).exists():
            warnings += _put_key(staged / KEY_FILE, home / KEY_FILE)
        if (staged / MEDIA_FOLDER).exists():  # into the folder, which may be a mount point
            shutil.copytree(staged / MEDIA_FOLDER, media, copy_function=shutil.move, dirs_exist_ok=True)
        for ending in ("-wal", "-shm", "-journal"):  # SQLite would replay another file's log into this one
            Path(f"{database}{ending}").unlink(missing_ok=True)
        shutil.move(staged / DATABASE_FILE, database)
    return warnings


def _require_empty(database: Path, media: Path) -> None:
    advice = "Restore into a new THROUGHLINE_HOME, or move this one aside."
    if database.exists():
        with read_only(database) as present:
            if present.holds_data():
                raise CommandError(f"{database} already holds data. {advice}")
    if any(path.is_file() for path in media.rglob("*")):
        raise CommandError(f"{media} already holds data. {advice}")


def _unpack(archive: Path, staged: Path) -> None:
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:
                _unpack_member(members, member, staged)
            while stream.read(1 << 20):  # gzip's checksum is at the very end
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise CommandError(f"{archive} is damaged, or is not a backup: {error}.") from None


def _unpack_member(members: tarfile.TarFile, member: tarfile.TarInfo, staged: Path) -> None:
    """Only a name and bytes are taken from the archive: no link, device, owner or mode."""
    parts = member.name.split("/")
    is_media = parts[0] == MEDIA_FOLDER and not {"", ".", ".."} & set(parts) and "\0" not in member.name
    if is_media and member.isdir():
        return
    is_expected = (is_media and len(parts) > 1) or member.name in _SINGLE_FILES
    content = members.extractfile(member) if is_expected and member.isfile() else None
    if content is None or member.issparse() or (path := staged.joinpath(*parts)).exists():
        raise CommandError(f"Nothing was restored, since the member {member.name!r} is unsafe or unexpected.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())


def _check(staged: Path, archive: Path) -> list[str]:
    if not (staged / DATABASE_FILE).exists():
        raise CommandError(f"{archive} is not a backup: it has no {DATABASE_FILE}.")
    uses_file = (staged / KEY_FILE).exists() and not os.environ.get("SECRET_KEY")
    key = read_key(staged / KEY_FILE) if uses_file else settings.SECRET_KEY
    with read_only(staged / DATABASE_FILE, f"{DATABASE_FILE} in {archive}") as database:
        if (verdict := database.sql.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise CommandError(f"{database.name} is damaged: {verdict}")
        database.missing_migrations()  # `serve` applies those
        if unreadable := database.unreadable_secrets([key, *settings.SECRET_KEY_FALLBACKS]):
            return [
                f"The secret key cannot read some secrets ({unreadable}). "
                "Start with the SECRET_KEY and SECRET_KEY_FALLBACKS that the backed-up install had."
            ]
    return []


def _put_key(restored: Path, path: Path) -> list[str]:
    """Install the restored key. An existing key is renamed, not deleted: another database may need it."""
    warnings = []
    if path.exists() and read_key(path) not in (read_key(restored), *generated_keys):
        aside = path.rename(path.with_name(f"{KEY_FILE}.replaced-{secrets.token_hex(4)}"))
        warnings.append(f"This home's own key is now {aside}.")
    restored.replace(path)
    return warnings
