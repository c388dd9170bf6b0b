"""Adds summaries that need no filling: until the next snapshot stores them, reports read the pods."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0007_pushed_clusters"),
    ]

    operations = [
        migrations.AddField(
            model_name="quotadigest",
            name="basis",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.CreateModel(
            name="LastChanges",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.BigIntegerField()),
                ("at", models.BigIntegerField()),
                ("data", models.TextField()),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="history.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WorkloadSummary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.BigIntegerField()),
                ("prices", models.CharField(max_length=32)),
                ("basis", models.TextField()),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="history.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PodSize",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(max_length=253)),
                ("workload", models.CharField(max_length=600)),
                ("pods", models.BigIntegerField()),
                ("requests_cpu", models.BigIntegerField()),
                ("requests_memory", models.BigIntegerField()),
                ("limits_cpu", models.BigIntegerField()),
                ("limits_memory", models.BigIntegerField()),
                ("exclusive_cpus", models.BigIntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.cluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["cluster", "namespace", "workload"], name="pod_size_by_workload")
                ],
            },
        ),
        migrations.CreateModel(
            name="WorkloadRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(max_length=253)),
                ("workload", models.CharField(max_length=600)),
                ("pods", models.BigIntegerField()),
                ("requests_cpu", models.BigIntegerField()),
                ("requests_memory", models.BigIntegerField()),
                ("name", models.CharField(max_length=600)),
                ("cost", models.BigIntegerField(null=True)),
                ("is_refused", models.BooleanField()),
                ("unpriced", models.TextField(blank=True)),
                ("data", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.cluster",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "namespace", "workload"), name="workload_row_once"
                    )
                ],
            },
        ),
    ]
