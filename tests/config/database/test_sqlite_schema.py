"""What our schema editor does in place of Django's."""

import pytest
from django.db import IntegrityError, connection, models
from django.test.utils import CaptureQueriesContext, isolate_apps

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="needs SQLite")


@pytest.fixture
def pet(transactional_db):
    with isolate_apps("config"):

        class Keeper(models.Model):  # noqa: DJ008
            class Meta:
                app_label = "config"

        class Pet(models.Model):  # noqa: DJ008
            keeper = models.ForeignKey(Keeper, models.CASCADE)
            name = models.CharField(max_length=5, default="Rex")

            class Meta:
                app_label = "config"

        with connection.schema_editor() as editor:
            editor.create_model(Keeper)
            editor.create_model(Pet)
        Pet.objects.create(pk=1, keeper=Keeper.objects.create(pk=1))
        yield Pet
        with connection.schema_editor() as editor:
            editor.delete_model(Pet)
            editor.delete_model(Keeper)


def named(name, field, model):
    field.set_attributes_from_name(name)
    field.model = model
    return field


def rows(statement):
    with connection.cursor() as cursor:
        return cursor.execute(statement).fetchall()


def test_new_columns_lengths_and_defaults_copy_no_table_and_check_no_key(pet):
    with CaptureQueriesContext(connection) as queries, connection.schema_editor() as editor:
        editor.add_field(pet, named("note", models.TextField(default="it's 100%s", db_index=True), pet))
        editor.add_field(pet, named("legs", models.PositiveIntegerField(default=4), pet))
        editor.add_field(pet, named("toys", models.JSONField(default=list), pet))
        longer = named("name", models.CharField(max_length=50, default="Fido"), pet)
        editor.alter_field(pet, pet._meta.get_field("name"), longer)
        editor.execute("UPDATE config_pet SET name = 'Max'")

    assert [one for one in queries if "new__" in one["sql"] or "foreign_key_check" in one["sql"]] == []
    assert rows("SELECT name, note, legs, toys FROM config_pet") == [("Max", "it's 100%s", 4, "[]")]
    assert len(rows("PRAGMA index_list(config_pet)")) == 2
    for wrong in ("legs = -1", "legs = NULL", "toys = '['"):
        with pytest.raises(IntegrityError):
            rows(f"UPDATE config_pet SET {wrong}")


def test_a_change_that_sqlite_enforces_is_still_made(pet):
    with connection.schema_editor() as editor:
        optional = named("name", models.CharField(max_length=50, null=True), pet)
        editor.alter_field(pet, pet._meta.get_field("name"), optional)

    assert rows("UPDATE config_pet SET name = NULL RETURNING name") == [(None,)]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO config_pet (name, keeper_id) VALUES ('Tom', 2)",
        "UPDATE config_pet SET keeper_id = 2",
        "UPDATE config_keeper SET id = 2",
        "DELETE FROM config_keeper",
        "DROP TABLE config_keeper",
    ],
)
def test_a_migration_that_breaks_a_foreign_key_is_undone(pet, statement):
    with pytest.raises(IntegrityError, match="config_pet"), connection.schema_editor() as editor:
        editor.execute(statement)

    assert rows("SELECT p.id, k.id FROM config_pet p LEFT JOIN config_keeper k ON k.id = keeper_id") == [
        (1, 1)
    ]
    assert rows("PRAGMA foreign_keys") == [(1,)]
