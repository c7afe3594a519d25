"""An export's container: a header in the clear, and then records that are sealed one by one.

The key comes from the passphrase by scrypt, with a new salt for each file. A record is sealed by AES-256-GCM
with its position as the nonce, and the last one marks the end. So none can be changed, moved or cut off.
"""

import hmac
import json
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from django.core.management import CommandError

FORMAT = 1  # of the container and its records. A change of the tables needs no new one; see upgrading.py.
_MAGIC = b"Throughline tenant\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}sH16s16s")  # then the format, the salt and a check of the passphrase
_NUMBER = struct.Struct(">I")
_JSON, _BYTES, _END = b"J", b"B", b"E"
_LARGEST_RECORD = 256 * 2**20
_SCRYPT = {"n": 2**15, "r": 8, "p": 3}

Record = dict[str, Any] | bytes


class Writer:
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        self._file, self._positions, salt = file, count(), os.urandom(16)
        self._cipher, check = _keys(passphrase, salt)
        self._header = _HEADER.pack(_MAGIC, FORMAT, salt, check)
        file.write(self._header + _NUMBER.pack(zlib.crc32(self._header)))

    def write(self, record: Record) -> None:
        if isinstance(record, bytes):
            return self._seal(_BYTES + record)
        text = json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()
        if len(text) > _LARGEST_RECORD // 2:
            raise CommandError(f"A row of {record.get('table')} is too large to export.")
        return self._seal(_JSON + zlib.compress(text, 1))

    def end(self) -> None:
        self._seal(_END)

    def _seal(self, content: bytes) -> None:
        sealed = self._cipher.encrypt(next(self._positions).to_bytes(12), content, self._header)
        self._file.write(_NUMBER.pack(len(sealed)) + sealed)


def require_new(path: Path) -> None:
    if path.exists():
        raise CommandError(f"{path} exists already. Choose another name, or delete it.")
    if not path.parent.is_dir():
        raise CommandError(f"There is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise CommandError(f"This user may not write in {path.parent}.")


@contextmanager
def writing(path: Path, passphrase: str) -> Iterator[Writer]:
    """The file gets its name only once it is complete."""
    require_new(path)
    draft = NamedTemporaryFile(dir=path.parent, prefix=".export-", delete=False)  # noqa: SIM115
    try:
        with draft:
            yield (writer := Writer(draft, passphrase))
            writer.end()
            draft.flush()
            os.fsync(draft.fileno())
        require_new(path)
        os.replace(draft.name, path)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        Path(draft.name).unlink(missing_ok=True)


class Reader:
    def __init__(self, path: Path) -> None:
        """Reads the header, which needs no passphrase."""
        self.path = path
        with path.open("rb") as file:
            self._header, checksum = file.read(_HEADER.size), file.read(_NUMBER.size)
        if not self._header.startswith(_MAGIC):
            raise CommandError(f"{path} was not made by `export-tenant`, or its beginning is damaged.")
        if len(checksum) < _NUMBER.size:
            raise self._cut_short()
        if checksum != _NUMBER.pack(zlib.crc32(self._header)):
            raise self.damaged("its header has changed")
        _, of_format, self._salt, self._check = _HEADER.unpack(self._header)
        if of_format > FORMAT:
            raise CommandError(
                f"{path} has format {of_format}, and this version reads up to {FORMAT}. "
                "Upgrade Throughline here first."
            )

    def unlock(self, passphrase: str) -> None:
        """Also checks the whole file, so that damage is found before anything is written."""
        self._cipher, check = _keys(passphrase, self._salt)
        if not hmac.compare_digest(check, self._check):
            raise CommandError(f"The passphrase is not the one that {self.path} was sealed with.")
        for _ in self._contents():
            pass

    def records(self) -> Iterator[Record]:
        for content in self._contents():
            yield content[1:] if content.startswith(_BYTES) else self._parsed(content[1:])

    def damaged(self, cause: str) -> CommandError:
        return CommandError(f"{self.path} is damaged: {cause}. Copy or export it again.")

    def _contents(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(_HEADER.size + _NUMBER.size)
            for position in count():
                failure = f"the part at byte {file.tell():,} has changed"
                (size,) = _NUMBER.unpack(self._read(file, _NUMBER.size))
                if size > _LARGEST_RECORD:
                    raise self.damaged(failure)
                try:
                    content = self._cipher.decrypt(
                        position.to_bytes(12), self._read(file, size), self._header
                    )
                except InvalidTag:
                    raise self.damaged(failure) from None
                if content == _END:
                    break
                yield content
            if file.read(1):
                raise self.damaged("something was added at its end")

    def _read(self, file: IO[bytes], size: int) -> bytes:
        if len(content := file.read(size)) < size:
            raise self._cut_short()
        return content

    def _cut_short(self) -> CommandError:
        return self.damaged("it is cut short")

    def _parsed(self, packed: bytes) -> dict[str, Any]:
        unpacker = zlib.decompressobj()
        try:
            text = unpacker.decompress(packed, _LARGEST_RECORD)
            record = json.loads(text) if unpacker.eof else None
        except (zlib.error, ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise self.damaged("a record is unreadable or too large")
        return record


def _keys(passphrase: str, salt: bytes) -> tuple[AESGCM, bytes]:
    derived = Scrypt(salt, 48, **_SCRYPT).derive(passphrase.encode(errors="surrogateescape"))
    return AESGCM(derived[:32]), derived[32:]
