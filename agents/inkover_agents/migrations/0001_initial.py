import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.manager
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import inkover_agents.models.fields
import inkover_staging.encryption
import inkover_staging.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("inkover_staging", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Intake",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.BigIntegerField(help_text="The step that its proposals name.")),
                ("stage", models.CharField(max_length=100)),
                ("header", inkover_agents.models.fields.VerbatimJSONField(default=list)),
                ("notes", inkover_agents.models.fields.VerbatimJSONField(default=list)),
                ("counts", inkover_agents.models.fields.VerbatimJSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Probe",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("worked", models.BooleanField(help_text="Empty until a worker has made the call.", null=True)),
                ("message", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="agents",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            managers=[
                ("with_stand_ins", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="AgentVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("number", models.PositiveIntegerField()),
                (
                    "written",
                    inkover_agents.models.fields.VerbatimJSONField(
                        help_text="The definition, without defaults. Empty after an erasure.", null=True
                    ),
                ),
                (
                    "redacted",
                    inkover_agents.models.fields.VerbatimJSONField(help_text="What an erasure left of it.", null=True),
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
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="inkover_agents.agent",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="live",
            field=models.ForeignKey(
                help_text="The version that new runs use.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="inkover_agents.agentversion",
            ),
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tokens", models.BigIntegerField(null=True)),
                ("micros", models.BigIntegerField(null=True)),
                (
                    "organization",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="budget",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "budgets and stop switches",
            },
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.CharField(max_length=200)),
                (
                    "body",
                    inkover_agents.models.fields.VerbatimJSONField(
                        help_text="As it is written in YAML, without its name."
                    ),
                ),
                ("key", models.TextField(help_text="The record whose review it was made from.", null=True)),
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
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cases",
                        to="inkover_agents.agent",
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
            options={
                "verbose_name": "test case",
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.SlugField(unique=True)),
                ("model", models.CharField(help_text="provider:name", max_length=220)),
                ("base_url", models.CharField(blank=True, max_length=500)),
                ("encrypted_key", inkover_staging.encryption.EncryptedField(blank=True, editable=False)),
                (
                    "options",
                    models.JSONField(default=dict, help_text="Its other keys, as in the setting INKOVER_AGENTS."),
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
            ],
            options={
                "verbose_name": "model connection",
            },
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("title", models.CharField(blank=True, max_length=200)),
                (
                    "used_at",
                    models.DateTimeField(default=django.utils.timezone.now, help_text="When its last turn began."),
                ),
                (
                    "seen",
                    inkover_agents.models.fields.VerbatimJSONField(
                        help_text="The draft as the Builder knows it in this turn.", null=True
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
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="conversations",
                        to="inkover_agents.agent",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "chat",
            },
        ),
        migrations.CreateModel(
            name="Builder",
            fields=[],
            options={
                "verbose_name_plural": "builder",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("inkover_agents.conversation",),
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("definition", inkover_agents.models.fields.VerbatimJSONField(default=dict)),
                (
                    "schedule",
                    inkover_agents.models.fields.VerbatimJSONField(
                        help_text="cron or every, and timezone and input.", null=True
                    ),
                ),
                (
                    "base_schedule",
                    inkover_agents.models.fields.VerbatimJSONField(
                        help_text="What the agent's schedule said at first.", null=True
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=1, help_text="Counts its changes.")),
                ("changed_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                (
                    "agent",
                    models.ForeignKey(
                        help_text="The one it edits.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="drafts",
                        to="inkover_agents.agent",
                    ),
                ),
                (
                    "base",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="inkover_agents.agentversion",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="drafts",
                        to="inkover_staging.organization",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="conversation",
            name="draft",
            field=models.ForeignKey(
                help_text="With the Builder.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="inkover_agents.draft",
            ),
        ),
        migrations.CreateModel(
            name="FeedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.CharField(max_length=200)),
                ("size", models.BigIntegerField()),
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
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="feed_files",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FeedChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.BinaryField()),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="inkover_agents.feedfile"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="HistoricalAgent",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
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
                    "live",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        help_text="The version that new runs use.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_agents.agentversion",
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
                "verbose_name": "historical agent",
                "verbose_name_plural": "historical agents",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalSchedule",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("input", models.TextField(blank=True)),
                ("cron", models.CharField(blank=True, max_length=200)),
                ("every", models.DurationField(null=True)),
                ("timezone", models.CharField(max_length=64, verbose_name="time zone")),
                ("anchor", models.DateTimeField(help_text="From when an interval counts.")),
                ("max_failures", models.PositiveIntegerField(default=3)),
                ("max_backlog", models.PositiveIntegerField(default=10000)),
                ("paused", models.TextField(blank=True, help_text="Why it is paused.")),
                ("resumed_at", models.DateTimeField(help_text="Failures count from here.")),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_agents.agent",
                    ),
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
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        help_text="Whose rights its runs have.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical schedule",
                "verbose_name_plural": "historical schedules",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="FeedRow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("line", models.PositiveIntegerField()),
                (
                    "problem",
                    models.CharField(
                        choices=[("unmatched", "Unmatched"), ("ambiguous", "Ambiguous"), ("invalid", "Invalid")],
                        max_length=9,
                    ),
                ),
                ("key", models.TextField(help_text="What it has in the columns that are matched on.")),
                ("reason", models.TextField()),
                ("cells", inkover_agents.models.fields.VerbatimJSONField(help_text="In the order of the header.")),
                (
                    "intake",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="rows",
                        to="inkover_agents.intake",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stage", inkover_staging.models.fields.KeyField()),
                ("key", inkover_staging.models.fields.KeyField()),
                ("state", models.TextField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_agents.agent",
                    ),
                ),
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
            name="Memory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run_number", models.BigIntegerField(default=0, help_text="The turn that left it.")),
                (
                    "state",
                    inkover_agents.models.fields.VerbatimJSONField(
                        default=dict, help_text="The summary, note and to-do list, and the window's step ids."
                    ),
                ),
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memory",
                        to="inkover_agents.conversation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pass",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(help_text="Starts the keys of its steps.")),
                ("stage", models.CharField(max_length=100)),
                (
                    "recipe",
                    models.CharField(
                        help_text="A digest of all in the definition that shapes an answer.", max_length=16
                    ),
                ),
                ("planned", models.BooleanField(default=False)),
                ("finished", models.BooleanField(default=False)),
                (
                    "size",
                    models.PositiveIntegerField(help_text="Questions in a batch, once that is settled.", null=True),
                ),
                (
                    "probed",
                    models.BooleanField(
                        default=False, help_text="Whether the size was tried, so that later runs can use it."
                    ),
                ),
                (
                    "skipped",
                    models.PositiveIntegerField(
                        default=0, help_text="Records that are unchanged, or that people answered."
                    ),
                ),
                ("records", models.PositiveIntegerField(default=0, help_text="Records that it has to do.")),
                ("done", models.PositiveIntegerField(default=0)),
                ("failed", models.PositiveIntegerField(default=0)),
                ("questions", models.PositiveIntegerField(default=0, help_text="Distinct inputs among its records.")),
                ("answered", models.PositiveIntegerField(default=0)),
                ("outcomes", models.JSONField(default=dict, help_text="How many values came to each status.")),
                (
                    "rest",
                    models.JSONField(
                        default=dict, help_text="What lies past its limit, and an estimate of what that takes."
                    ),
                ),
                (
                    "start",
                    models.JSONField(
                        default=dict, help_text="The clock and the counters from which its pace is measured."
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
            name="Errand",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("question", models.PositiveIntegerField()),
                ("key", inkover_staging.models.fields.KeyField()),
                ("state", models.TextField(help_text="What its mark will say of its inputs.")),
                ("error", models.TextField(null=True)),
                (
                    "within",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="errands",
                        to="inkover_agents.pass",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Crew",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("calls", models.PositiveIntegerField(default=0, help_text="Batches in flight.")),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "within",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="crews",
                        to="inkover_agents.pass",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Preamble",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("model", models.TextField()),
                ("tokens", models.BigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("name", "model"), name="inkover_one_preamble")],
            },
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("shown", inkover_agents.models.fields.VerbatimJSONField(help_text="What the model is given.")),
                ("crew", models.BigIntegerField(help_text="The crew that is asking it.", null=True)),
                (
                    "within",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="inkover_agents.pass",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("specialists", models.JSONField(default=dict, help_text="The id of the version of each, by name.")),
                ("input", models.TextField(blank=True)),
                (
                    "options",
                    models.JSONField(default=dict, help_text="Which records it takes, or which versions it tests."),
                ),
                ("uses_model", models.BooleanField(default=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("declined", "Declined"),
                            ("stopped", "Stopped"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=9,
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="Why it declined, stopped or failed.")),
                ("output", inkover_agents.models.fields.VerbatimJSONField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "pruned_at",
                    models.DateTimeField(help_text="When retention took the last of its steps' data.", null=True),
                ),
                ("model_calls", models.PositiveIntegerField(default=0, help_text="What the limit on steps counts.")),
                ("tokens", models.BigIntegerField(default=0)),
                (
                    "micros",
                    models.BigIntegerField(
                        help_text="Its cost. Empty until it calls a model with a known price.", null=True
                    ),
                ),
                ("seconds", models.FloatField(default=0, help_text="Time spent under earlier leases.")),
                ("logged", models.PositiveIntegerField(default=0, help_text="The number of its last step.")),
                (
                    "saying",
                    models.TextField(blank=True, help_text="In a chat, what the model has written since that step."),
                ),
                ("lease", models.UUIDField(null=True)),
                ("leased_at", models.DateTimeField(null=True)),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When the sweeper next looks at it."
                    ),
                ),
                (
                    "missed",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Sweeps in a row that found its lease expired."
                    ),
                ),
                ("crashes", models.PositiveSmallIntegerField(default=0)),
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
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="inkover_agents.agent"
                    ),
                ),
                (
                    "changeset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="inkover_staging.changeset"
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="inkover_agents.conversation",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="inkover_staging.organization",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="inkover_agents.agentversion",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="pass",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="passes",
                to="inkover_agents.run",
            ),
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="inkover_agents.agent"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="inkover_agents.run"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="intake",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="intakes",
                to="inkover_agents.run",
            ),
        ),
        migrations.AddField(
            model_name="draft",
            name="trial",
            field=models.ForeignKey(
                help_text="Its latest try.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="inkover_agents.run",
            ),
        ),
        migrations.CreateModel(
            name="ChatMessage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(choices=[("user", "user"), ("agent", "agent")], max_length=5)),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="transcript",
                        to="inkover_agents.conversation",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="inkover_agents.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CaseResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "verdict",
                    models.CharField(
                        choices=[("passed", "Passed"), ("failed", "Failed"), ("error", "Error")], max_length=6
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="results", to="inkover_agents.case"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="inkover_agents.agentversion"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="case_results",
                        to="inkover_agents.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("input", models.TextField(blank=True)),
                ("cron", models.CharField(blank=True, max_length=200)),
                ("every", models.DurationField(null=True)),
                ("timezone", models.CharField(max_length=64, verbose_name="time zone")),
                ("anchor", models.DateTimeField(help_text="From when an interval counts.")),
                ("max_failures", models.PositiveIntegerField(default=3)),
                ("max_backlog", models.PositiveIntegerField(default=10000)),
                ("next_at", models.DateTimeField(db_index=True, help_text="Empty while it is paused.", null=True)),
                ("paused", models.TextField(blank=True, help_text="Why it is paused.")),
                ("resumed_at", models.DateTimeField(help_text="Failures count from here.")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="schedules", to="inkover_agents.agent"
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="schedules",
                        to="inkover_staging.organization",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        help_text="Whose rights its runs have.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("due_at", models.DateTimeField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("note", models.TextField(blank=True, help_text="Why it has no run.")),
                ("failed", models.BooleanField(default=False, help_text="Whether its run could not start.")),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="slot",
                        to="inkover_agents.run",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="slots",
                        to="inkover_agents.schedule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Spend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("tokens", models.BigIntegerField(default=0)),
                ("micros", models.BigIntegerField(default=0)),
                (
                    "organization",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spending",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(help_text="Counts a run's steps in commit order.")),
                (
                    "key",
                    models.TextField(help_text="Its place in the run, by which a resumed run finds it.", null=True),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("agent_name", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("prompt", "Prompt"),
                            ("model", "Model"),
                            ("retry", "Retry"),
                            ("feedback", "Feedback"),
                            ("summary", "Summary"),
                            ("tool_call", "Tool Call"),
                            ("tool_result", "Tool Result"),
                            ("specialist_started", "Specialist Started"),
                            ("specialist_finished", "Specialist Finished"),
                            ("stage", "Stage"),
                        ],
                        max_length=20,
                    ),
                ),
                ("label", models.CharField(help_text="Never holds data.", max_length=200)),
                ("tokens", models.PositiveIntegerField(default=0)),
                (
                    "progress",
                    inkover_agents.models.fields.VerbatimJSONField(
                        help_text="What the event stream adds to the label.", null=True
                    ),
                ),
                ("data", inkover_agents.models.fields.VerbatimJSONField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="steps",
                        to="inkover_agents.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Switch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.TextField(editable=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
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
                    "agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="inkover_agents.agent",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="inkover_staging.organization",
                    ),
                ),
            ],
            options={
                "verbose_name": "stop switch",
                "verbose_name_plural": "stop switches",
            },
        ),
        migrations.CreateModel(
            name="WorkspaceFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.CharField(max_length=500)),
                ("data", inkover_agents.models.fields.VerbatimJSONField()),
                ("size", models.PositiveIntegerField(default=0, help_text="In characters.")),
                (
                    "unsent",
                    models.BooleanField(
                        default=False, help_text="A person attached it, and has sent no message since."
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="inkover_agents.conversation",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="inkover_agents.run",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="agentversion",
            constraint=models.UniqueConstraint(fields=("agent", "number"), name="inkover_agent_version"),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("organization", "name"), name="inkover_agent_name"),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(fields=("agent", "name"), name="inkover_case_name"),
        ),
        migrations.AddConstraint(
            model_name="feedfile",
            constraint=models.UniqueConstraint(fields=("organization", "name"), name="inkover_feed_file_name"),
        ),
        migrations.AddIndex(
            model_name="feedrow",
            index=models.Index(fields=["intake", "id"], name="inkover_feed_row"),
        ),
        migrations.AddConstraint(
            model_name="mark",
            constraint=models.UniqueConstraint(fields=("agent", "stage", "table", "key"), name="inkover_one_mark"),
        ),
        migrations.AddIndex(
            model_name="errand",
            index=models.Index(fields=["within", "question"], name="inkover_errand_question"),
        ),
        migrations.AddConstraint(
            model_name="question",
            constraint=models.UniqueConstraint(fields=("within", "number"), name="inkover_question_number"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status__in", ("queued", "running"))), fields=["due_at"], name="inkover_run_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ("queued", "running"))),
                fields=("conversation",),
                name="inkover_one_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="pass",
            index=models.Index(condition=models.Q(("probed", True)), fields=["recipe"], name="inkover_pass_probed"),
        ),
        migrations.AddIndex(
            model_name="pass",
            index=models.Index(condition=models.Q(("finished", False)), fields=["run"], name="inkover_pass_open"),
        ),
        migrations.AddConstraint(
            model_name="pass",
            constraint=models.UniqueConstraint(fields=("run", "key"), name="inkover_pass_once"),
        ),
        migrations.AddConstraint(
            model_name="intake",
            constraint=models.UniqueConstraint(fields=("run", "step"), name="inkover_intake_once"),
        ),
        migrations.AddConstraint(
            model_name="caseresult",
            constraint=models.UniqueConstraint(fields=("run", "case", "version"), name="inkover_one_result"),
        ),
        migrations.AddConstraint(
            model_name="slot",
            constraint=models.UniqueConstraint(fields=("schedule", "due_at"), name="inkover_one_slot"),
        ),
        migrations.AddConstraint(
            model_name="spend",
            constraint=models.UniqueConstraint(fields=("organization", "day"), name="inkover_daily_spend"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="inkover_step_number"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(fields=("run", "key"), name="inkover_step_once"),
        ),
        migrations.AddConstraint(
            model_name="switch",
            constraint=models.UniqueConstraint(
                django.db.models.functions.comparison.Coalesce("organization", 0),
                django.db.models.functions.comparison.Coalesce("agent", 0),
                name="inkover_one_switch",
            ),
        ),
        migrations.AddConstraint(
            model_name="workspacefile",
            constraint=models.UniqueConstraint(fields=("conversation", "path"), name="inkover_conversation_file"),
        ),
        migrations.AddConstraint(
            model_name="workspacefile",
            constraint=models.UniqueConstraint(fields=("run", "path"), name="inkover_run_file"),
        ),
    ]
