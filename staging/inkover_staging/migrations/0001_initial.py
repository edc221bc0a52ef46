import uuid

import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import inkover_staging.encryption
import inkover_staging.models.documents
import inkover_staging.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Dataset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("schema", models.JSONField(editable=False, help_text="The columns of an imported file.", null=True)),
                (
                    "four_eyes",
                    models.BooleanField(default=False, help_text="Whoever started a run may not decide its proposals."),
                ),
                (
                    "business_key",
                    models.JSONField(default=list, help_text="The fields that say when two records are the same."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Document",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "collection",
                    inkover_staging.models.fields.KeyField(
                        help_text="For a record's documents: DATASET/attachments, or DATASET/FIELD."
                    ),
                ),
                (
                    "key",
                    inkover_staging.models.fields.KeyField(blank=True, help_text="The record that it is attached to."),
                ),
                (
                    "version",
                    models.TextField(
                        blank=True, help_text="For a copy of a FileField's file: its path, size and time."
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("kind", models.CharField(blank=True, help_text="pdf, docx, html or text.", max_length=4)),
                ("size", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("ready", "Ready"),
                            ("no_text", "No text"),
                            ("encrypted", "Encrypted"),
                            ("broken", "Broken"),
                            ("refused", "Refused"),
                        ],
                        max_length=9,
                    ),
                ),
                ("problem", models.TextField(blank=True, help_text="Why it, or some of its pages, cannot be read.")),
                ("page_count", models.PositiveIntegerField(default=0)),
                (
                    "scanned",
                    models.JSONField(
                        default=list, help_text="The numbers of the pages that are pictures without text."
                    ),
                ),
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
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="inkover_staging.dataset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Organization",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(unique=True)),
                ("name", models.CharField(max_length=200)),
                (
                    "clock",
                    models.BigIntegerField(
                        default=0, editable=False, help_text="Counts stagings and decisions as they commit."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pulse",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                (
                    "fingerprint",
                    models.CharField(blank=True, help_text="Of the secret key of the process.", max_length=16),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Table",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=255, unique=True)),
                (
                    "alterations",
                    models.JSONField(
                        default=list, help_text="How an imported file's columns were renamed and retyped."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Changeset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("title", models.TextField()),
                ("agent_name", models.CharField(blank=True, help_text="Empty for a script.", max_length=100)),
                (
                    "run_number",
                    models.BigIntegerField(help_text="The id of the run that owns it.", null=True, unique=True),
                ),
                ("size", models.PositiveIntegerField(default=0, help_text="Proposals staged so far.")),
                ("limit", models.PositiveIntegerField(help_text="The most proposals that it takes.", null=True)),
                (
                    "last_read",
                    models.BigIntegerField(help_text="The organization's clock at its latest reading.", null=True),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("rolled_back_at", models.DateTimeField(null=True)),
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
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="changesets",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("covers", models.JSONField(default=list, help_text="The ids of all the changesets that it spans.")),
                (
                    "verb",
                    models.CharField(
                        choices=[
                            ("approve", "Approve"),
                            ("correct", "Correct"),
                            ("reject", "Reject"),
                            ("edit", "Edit"),
                            ("release", "Release"),
                            ("roll_back", "Roll Back"),
                            ("redo", "Redo"),
                            ("undo", "Undo"),
                            ("erase", "Erase"),
                        ],
                        max_length=10,
                    ),
                ),
                ("tick", models.BigIntegerField()),
                ("reason", models.TextField(null=True)),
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
                        help_text="Empty if it spans several, or none.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DocumentFile",
            fields=[
                (
                    "document",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="file",
                        serialize=False,
                        to="inkover_staging.document",
                    ),
                ),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("verb", models.CharField(max_length=10)),
                (
                    "proposals",
                    models.JSONField(help_text="Their ids, unless it is for the whole changeset.", null=True),
                ),
                ("options", models.JSONField()),
                (
                    "total",
                    models.PositiveIntegerField(
                        help_text="Its proposals, the records of a release, or the bytes of a file."
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("queued", "Queued"), ("done", "Done"), ("failed", "Failed")],
                        default="queued",
                        max_length=6,
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("taken", models.BooleanField(default=False, help_text="By a worker, which may have died since.")),
                ("sent_at", models.DateTimeField()),
                ("result", models.JSONField(help_text="What came of a file.", null=True)),
                ("error", models.TextField(blank=True)),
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
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "decision",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="inkover_staging.decision",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JobChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="inkover_staging.job"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="HistoricalMembership",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("reviewer", "Reviewer"),
                            ("editor", "Editor"),
                            ("owner", "Owner"),
                        ],
                        max_length=20,
                    ),
                ),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical membership",
                "verbose_name_plural": "historical memberships",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.AddField(
            model_name="document",
            name="organization",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="documents",
                to="inkover_staging.organization",
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="organization",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="datasets", to="inkover_staging.organization"
            ),
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tick", models.BigIntegerField(help_text="The organization's clock when it was staged.")),
                (
                    "op",
                    models.CharField(
                        choices=[
                            ("update", "Update"),
                            ("create", "Create"),
                            ("delete", "Delete"),
                            ("action", "Action"),
                        ],
                        max_length=6,
                    ),
                ),
                ("key", inkover_staging.models.fields.KeyField()),
                ("field", inkover_staging.models.fields.KeyField(blank=True)),
                ("value", models.TextField(null=True)),
                ("seen", models.TextField(null=True)),
                ("reason", models.TextField(null=True)),
                ("confidence", models.FloatField(null=True)),
                ("evidence", models.JSONField(null=True)),
                ("step", models.BigIntegerField(help_text="The id of the run's step that made it.", null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("corrected", "Corrected"),
                            ("rejected", "Rejected"),
                            ("superseded", "Superseded"),
                            ("overruled", "Overruled"),
                            ("stale", "Stale"),
                            ("withdrawn", "Withdrawn"),
                            ("rolled_back", "Rolled Back"),
                        ],
                        max_length=11,
                    ),
                ),
                ("found", models.TextField(help_text="What stood in place of `seen` when it turned stale.", null=True)),
                (
                    "final",
                    models.TextField(
                        help_text="The value that a person typed, or the key of the created record.", null=True
                    ),
                ),
                ("note", models.TextField(help_text="Why it is stale, blocked or rejected.", null=True)),
                (
                    "changeset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="proposals",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="proposals",
                        to="inkover_staging.dataset",
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        help_text="The proposal whose decision superseded it.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.proposal",
                    ),
                ),
                (
                    "decision",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.decision",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.table",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("idempotency_key", models.UUIDField(default=uuid.uuid4, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                (
                    "attempts",
                    models.PositiveIntegerField(default=0, help_text="Raised before each attempt to send it."),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("result", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "decision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="inkover_staging.decision",
                    ),
                ),
                (
                    "undoes",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="inkover_staging.delivery",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="inkover_staging.proposal",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", inkover_staging.models.fields.KeyField()),
                ("tick", models.BigIntegerField()),
                ("cells", models.TextField(help_text="JSON: column to value.")),
                (
                    "changeset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="readings",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.table",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LedgerEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", inkover_staging.models.fields.KeyField()),
                ("number", models.IntegerField(help_text="Counts this record's entries from 1.")),
                (
                    "floor",
                    models.IntegerField(
                        help_text="The earliest entry of this record whose writes it lifts or puts back."
                    ),
                ),
                (
                    "cause",
                    models.BigIntegerField(
                        help_text="The proposal of the create or delete that it is part of.", null=True
                    ),
                ),
                ("writes", models.TextField(null=True)),
                ("marks", models.TextField(null=True)),
                (
                    "changeset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="entries",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "decision",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="entries",
                        to="inkover_staging.decision",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        help_text="The model that wrote the record.",
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.table",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.table",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "ledger entries",
            },
        ),
        migrations.CreateModel(
            name="KeptReply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(help_text="A digest of the caller and their key.", max_length=64, unique=True),
                ),
                ("request", models.CharField(help_text="A digest of the address and the body.", max_length=64)),
                ("status", models.PositiveSmallIntegerField(default=0)),
                ("body", models.BinaryField(help_text="Compressed JSON.")),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "table",
                    models.ForeignKey(
                        help_text="Whose values its outcomes may quote.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="inkover_staging.table",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="dataset",
            name="table",
            field=models.ForeignKey(
                help_text="Datasets over the same rows, such as a proxy's, share it.",
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="inkover_staging.table",
            ),
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("dataset_number", models.BigIntegerField(help_text="The dataset's id, or 0 for outside actions.")),
                ("field", models.TextField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("corrected", "Corrected"),
                            ("rejected", "Rejected"),
                            ("superseded", "Superseded"),
                            ("overruled", "Overruled"),
                            ("stale", "Stale"),
                            ("withdrawn", "Withdrawn"),
                            ("rolled_back", "Rolled Back"),
                        ],
                        max_length=11,
                    ),
                ),
                ("count", models.IntegerField()),
                (
                    "changeset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tallies",
                        to="inkover_staging.changeset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(blank=True, max_length=200)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("datasets", models.JSONField(help_text="Its rights in each, as in an agent's definition.", null=True)),
                (
                    "documents",
                    models.JSONField(default=list, help_text="The collections that an agent token may read."),
                ),
                (
                    "limit",
                    models.PositiveIntegerField(help_text="The most proposals that it may have waiting.", null=True),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="inkover_staging.organization",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inkover_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
            },
        ),
        migrations.AddField(
            model_name="changeset",
            name="token",
            field=models.ForeignKey(
                help_text="An agent's.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="changesets",
                to="inkover_staging.token",
            ),
        ),
        migrations.CreateModel(
            name="UnappliedRecord",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "table", "key", "changeset", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", inkover_staging.models.fields.KeyField()),
                (
                    "changeset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.table",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("url", models.TextField()),
                ("topics", models.JSONField()),
                ("encrypted_secret", inkover_staging.encryption.EncryptedField(editable=False)),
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
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="webhooks",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="WebhookMessage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4)),
                ("topic", models.CharField(max_length=30)),
                ("changeset_number", models.BigIntegerField(null=True)),
                ("data", models.JSONField(help_text="Ids and counts, never a record's values.")),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("sent", "Sent"), ("failed", "Failed")],
                        default="waiting",
                        max_length=7,
                    ),
                ),
                (
                    "attempts",
                    models.PositiveIntegerField(default=0, help_text="Raised before each attempt to send it."),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("error", models.TextField(blank=True)),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="inkover_staging.webhook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DocumentPage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("text", models.TextField()),
                (
                    "terms",
                    inkover_staging.models.documents.TermsField(help_text="What the full-text index holds of it."),
                ),
                (
                    "document",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pages",
                        to="inkover_staging.document",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("document", "number"), name="inkover_page_number")],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", inkover_staging.models.fields.KeyField()),
                ("key", inkover_staging.models.fields.KeyField(help_text="The proposal's.")),
                (
                    "changeset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.changeset",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_staging.dataset",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["dataset", "digest"], name="inkover_identity")],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("reviewer", "Reviewer"),
                            ("editor", "Editor"),
                            ("owner", "Owner"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inkover_memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("organization", "user"), name="inkover_one_role_each")],
            },
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(condition=models.Q(("state", "queued")), fields=["sent_at"], name="inkover_job_queued"),
        ),
        migrations.AddConstraint(
            model_name="document",
            constraint=models.UniqueConstraint(
                fields=("organization", "collection", "key", "digest"), name="inkover_one_document"
            ),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["organization", "tick"], name="inkover_decision_tick"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("state", "waiting")), fields=["due_at"], name="inkover_delivery_due"
            ),
        ),
        migrations.AddIndex(
            model_name="reading",
            index=models.Index(fields=["changeset", "table", "key"], name="inkover_reading_record"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["changeset", "table", "key"], name="inkover_proposal_record"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("table__isnull", True)), fields=["key"], name="inkover_proposal_action"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("decided_by__isnull", False)), fields=["decided_by"], name="inkover_proposal_rival"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("note__isnull", False), ("op", "create")),
                fields=["table"],
                name="inkover_proposal_left_behind",
            ),
        ),
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(fields=["changeset"], name="inkover_ledger_changeset"),
        ),
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(
                condition=models.Q(("cause__isnull", False)), fields=["cause"], name="inkover_ledger_cause"
            ),
        ),
        migrations.AddConstraint(
            model_name="ledgerentry",
            constraint=models.UniqueConstraint(fields=("table", "key", "number"), name="inkover_ledger_record"),
        ),
        migrations.AddConstraint(
            model_name="dataset",
            constraint=models.UniqueConstraint(fields=("organization", "name"), name="inkover_dataset_name"),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(fields=["status", "dataset_number", "count"], name="inkover_tally_status"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                fields=("changeset", "dataset_number", "field", "status"), name="inkover_one_tally"
            ),
        ),
        migrations.AddIndex(
            model_name="unappliedrecord",
            index=models.Index(fields=["changeset", "key"], name="inkover_unapplied_changeset"),
        ),
        migrations.AddIndex(
            model_name="webhookmessage",
            index=models.Index(fields=["webhook", "changeset_number"], name="inkover_message_webhook"),
        ),
        migrations.AddIndex(
            model_name="webhookmessage",
            index=models.Index(condition=models.Q(("state", "waiting")), fields=["due_at"], name="inkover_message_due"),
        ),
    ]
