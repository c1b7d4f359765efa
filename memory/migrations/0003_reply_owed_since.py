from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0002_exact_json_and_polled_indexes"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="reply_owed_since",
            field=models.DateTimeField(null=True),
        ),
    ]
