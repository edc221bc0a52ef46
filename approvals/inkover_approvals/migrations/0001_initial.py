import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("inkover_staging", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name_plural": "overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("inkover_staging.organization",),
        ),
        migrations.CreateModel(
            name="Queue",
            fields=[],
            options={
                "verbose_name_plural": "queue",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("inkover_staging.proposal",),
        ),
        migrations.CreateModel(
            name="Mailing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "told",
                    models.BigIntegerField(default=0, help_text="The id of the last event that a digest covered."),
                ),
                ("due_at", models.DateTimeField(help_text="No digest goes out before this.")),
                (
                    "organization",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="inkover_staging.organization"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ReceiptPage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("outcome", models.CharField(max_length=12)),
                ("count", models.PositiveIntegerField()),
                (
                    "items",
                    models.BinaryField(help_text="Compressed JSON. Empty where only the count is kept.", null=True),
                ),
                (
                    "decision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="receipt_pages",
                        to="inkover_staging.decision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SpotCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "token",
                    models.BigIntegerField(
                        help_text="What was staged after this could not be drawn, and is not covered."
                    ),
                ),
                (
                    "strata",
                    models.JSONField(
                        help_text="For each field: its dataset, its population, and the ids in its sample."
                    ),
                ),
                ("recorded", models.JSONField(help_text="The findings that were last put in the log.", null=True)),
                (
                    "actor",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "changeset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="spot_checks",
                        to="inkover_staging.changeset",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
