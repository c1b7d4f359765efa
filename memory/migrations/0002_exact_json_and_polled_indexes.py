from django.db import migrations, models

import memory.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="site",
            name="appearance",
            field=memory.models.fields.ExactJSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="site",
            name="handover",
            field=memory.models.fields.ExactJSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="site",
            name="limits",
            field=memory.models.fields.ExactJSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="site",
            name="origins",
            field=memory.models.fields.ExactJSONField(default=list),
        ),
        migrations.AlterField(
            model_name="site",
            name="retention",
            field=memory.models.fields.ExactJSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="site",
            name="tools",
            field=memory.models.fields.ExactJSONField(default=list),
        ),
        migrations.AlterField(
            model_name="tooldefinitions",
            name="specs",
            field=memory.models.fields.ExactJSONField(),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                models.F("site"),
                models.F("identified"),
                models.F("last_seen_at"),
                name="customers_to_expire",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                models.F("site"),
                models.F("updated_at"),
                condition=models.Q(("resolved_at__isnull", True)),
                name="sessions_open",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                models.F("site"),
                models.F("updated_at"),
                condition=models.Q(("resolved_at__isnull", False)),
                name="sessions_resolved",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                models.F("site"),
                models.F("updated_at"),
                condition=models.Q(("unanswered", True)),
                name="sessions_unanswered",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                models.F("site"),
                models.F("updated_at"),
                condition=models.Q(("rated_down", True)),
                name="sessions_rated_down",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                models.F("assignee_id"),
                models.F("site"),
                models.F("updated_at"),
                condition=models.Q(("assignee_id__isnull", False)),
                name="sessions_assigned",
            ),
        ),
    ]
