"""Writing an embedded install into one gzipped tar file, laid out like its home."""

import os
import sqlite3
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import CommandError

from config.home import DATABASE_FILE, KEY_FILE, PRIVATE_HOSTS_FILE, read_key
from config.ops.data.embedded import read_only

MEDIA_FOLDER = "media"


def back_up(database: Path, target: Path) -> list[str]:
    """Returns warnings. The archive gets its name only once it is complete."""
    media, key_file = Path(settings.MEDIA_ROOT), settings.THROUGHLINE_HOME / KEY_FILE
    if target.exists():
        raise CommandError(f"{target} exists already. Choose another name, or delete it.")
    if not target.parent.is_dir():
        raise CommandError(f"There is no folder {target.parent}.")
    if target.is_relative_to(media.resolve()):
        raise CommandError(f"The backup cannot be inside {media}, which it holds.")
    has_key = key_file.exists() and read_key(key_file) == settings.SECRET_KEY
    with TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
        snapshot, draft = Path(folder, DATABASE_FILE), Path(folder, "archive")
        _take_snapshot(database, snapshot)
        draft.touch(0o600)
        with draft.open("wb") as file:
            with tarfile.open(target.name, "w:gz", file, compresslevel=1) as archive:
                _add(archive, snapshot, DATABASE_FILE)
                if has_key:
                    _add(archive, key_file, KEY_FILE)
                if (hosts_file := settings.THROUGHLINE_HOME / PRIVATE_HOSTS_FILE).exists():
                    _add(archive, hosts_file, PRIVATE_HOSTS_FILE)
                _add_media(archive, media)  # after the snapshot, since a file is written before its row
            file.flush()
            os.fsync(file.fileno())
        warnings = _key_warnings(snapshot, has_key)
        draft.replace(target)
    return warnings


def _take_snapshot(database: Path, snapshot: Path) -> None:
    """VACUUM INTO blocks no writer and, unlike a copy of the file's pages, leaves out deleted text."""
    with read_only(database) as source:
        source.missing_migrations()
        try:
            source.sql.execute("VACUUM INTO ?", [str(snapshot)])
        except sqlite3.Error as error:
            raise CommandError(f"Cannot copy {database} to {snapshot.parent.parent}: {error}.") from None


def _add_media(archive: tarfile.TarFile, media: Path) -> None:
    for folder, _, names in os.walk(media, onerror=_raise_unless_deleted, followlinks=True):
        for path in (Path(folder, name) for name in names):
            try:
                _add(archive, path, f"{MEDIA_FOLDER}/{path.relative_to(media)}")
            except OSError as error:
                _raise_unless_deleted(error)


def _raise_unless_deleted(error: OSError) -> None:
    """Retention and erasure may delete files during the backup."""
    if not isinstance(error, FileNotFoundError):
        raise error


def _add(archive: tarfile.TarFile, path: Path, name: str) -> None:
    """Add it as a regular file even if it is a link, since `restore` refuses links."""
    with path.open("rb") as file:
        member, facts = tarfile.TarInfo(name), os.fstat(file.fileno())
        member.size, member.mtime, member.mode = facts.st_size, int(facts.st_mtime), 0o600
        archive.addfile(member, file)


def _key_warnings(snapshot: Path, has_key: bool) -> list[str]:
    warnings = (
        [] if has_key else ["SECRET_KEY is set in the environment, so the backup lacks it. Keep it too."]
    )
    with read_only(snapshot) as copy:
        if unreadable := copy.unreadable_secrets([settings.SECRET_KEY]):
            warnings.append(f"Some secrets need an earlier key, which the backup lacks ({unreadable}).")
    return warnings
