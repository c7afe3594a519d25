from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0021_moving_tenants"),
    ]

    operations = [
        migrations.AddField(
            model_name="turn",
            name="model_calls",
            field=models.JSONField(blank=True, editable=False, null=True),
        ),
    ]
