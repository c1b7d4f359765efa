from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0003_reply_owed_since"),
    ]

    operations = [
        migrations.AddField(
            model_name="customer",
            name="memory_switched_at",
            field=models.DateTimeField(null=True),
        ),
    ]
