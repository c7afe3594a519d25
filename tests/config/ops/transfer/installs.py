"""Two installs, one after the other, in the tests' own database."""

import io
import json
from itertools import count
from pathlib import Path

from django.core.management import CommandError, call_command

from config.ops.data.tables import fields_of, stored_models
from config.ops.transfer.catalogue import INTEGER_IDS, carried_tables, has_integer_ids, is_secret
from config.ops.transfer.sealed_file import Reader, writing
from sessions_app.core.encryption import decrypt
from sessions_app.models import Tenant
from tests.support.database import empty_tables
from tests.support.unscoped import unscoped

PASSPHRASE = "correct horse 电池 staplé"


class Installs:
    def __init__(self, settings, folder, workers):
        self._settings, self._folder, self._workers, self._numbers = settings, folder, workers, count()

    def run(self, *arguments):
        output = io.StringIO()
        unscoped(call_command, *map(str, arguments), stdout=output, stderr=output)
        return output.getvalue()

    def refusal(self, *arguments):
        try:
            output = self.run(*arguments)
        except CommandError as error:
            return str(error)
        raise AssertionError(output)

    def new_file(self):
        return self._folder / f"{next(self._numbers)}.export"

    def export(self, *flags):
        self.run("export_tenant", "acme", file := self.new_file(), *flags)
        return file

    def switch(self):
        """To an empty install, with another key and media folder."""
        empty_tables()
        self._workers.lose_messages()
        self._settings.SECRET_KEY = f"the secret key of install {next(self._numbers)}"
        self._settings.MEDIA_ROOT = self._folder / f"media-{next(self._numbers)}"

    def everything(self):
        """Every row and file of the install."""
        rows = {one._meta.label: list(one._base_manager.order_by("pk").values()) for one in stored_models()}
        return rows, sorted(path for path in Path(self._settings.MEDIA_ROOT).rglob("*") if path.is_file())

    def rewritten(self, file, change):
        """`change` gets the manifest, each table's columns, and all the records."""
        records = records_of(file)
        tables = {one["table"]: one["columns"] for one in records if isinstance(one, dict) and "table" in one}
        change(records[0], tables, records)
        return self.sealed(records)

    def sealed(self, records):
        with writing(file := self.new_file(), PASSPHRASE) as writer:
            for record in records:
                writer.write(record)
        return file


def records_of(file):
    (reader := Reader(file)).unlock(PASSPHRASE)
    return list(reader.records())


def rows_of(tenant_id):
    """With secrets in the clear, and each integer id as its row's position among the tenant's."""
    tables = {
        table: list(table.objects.filter(**{"pk" if table is Tenant else "tenant": tenant_id}).order_by("pk"))
        for table in carried_tables()
    }
    positions = {
        table: {row.pk: place for place, row in enumerate(rows)}
        for table, rows in tables.items()
        if has_integer_ids(table)
    }

    def comparable(row, field):
        value = getattr(row, field.attname)
        if is_secret(field.column):
            return value and json.loads(decrypt(value))
        target = type(row) if field.primary_key else field.related_model
        if known := positions.get(INTEGER_IDS.get((type(row), field.column), target)):
            return [known.get(one) for one in value] if isinstance(value, list) else known.get(value)
        return value

    return {
        table.__name__: [{field.name: comparable(row, field) for field in fields_of(table)} for row in rows]
        for table, rows in tables.items()
    }
