"""Jobs that workers share or plan, the inputs of ended jobs, and rows charged to tenants."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEPT_TASK_COLUMNS = (
    "job_id, tenant_id, op, lane, batch_key, own_s, shared_s, memory_bytes, crashes, worker_id, "
    "claim, secret_blob, work"
)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def _required(name: str, kind: Any, default: str | None = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def upgrade() -> None:
    op.add_column("blobs", sa.Column("pending_until", sa.Double()))
    op.create_index(
        "blobs_pending", "blobs", ["pending_until"], **_where("pending_until IS NOT NULL")
    )
    op.add_column("jobs", _required("charged_rows", sa.Integer(), "1"))
    op.add_column("jobs", sa.Column("synced_at", sa.Double()))
    op.add_column("jobs", _required("inputs", sa.JSON(), "[]"))
    op.add_column("tenants", _required("stored_rows", sa.BigInteger(), "0"))
    counts = (
        f"(SELECT count(*) FROM {table} WHERE tenant_id = tenants.id)"
        for table in ("objects", "jobs", "idempotency_keys")
    )
    op.execute(f"UPDATE tenants SET stored_rows = {' + '.join(counts)}")
    op.create_table(
        "pending_batches",
        sa.Column("id", sa.Text(), primary_key=True),
        _required("tenant_id", sa.Text()),
        sa.Column("seen_at", sa.Double()),
    )
    op.create_table(
        "verdicts",
        sa.Column("tenant_id", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        _required("verdict", sa.Text()),
        _required("created_at", sa.Double()),
    )
    op.create_index("verdicts_by_age", "verdicts", ["created_at"])
    _rebuild_tasks()


def _rebuild_tasks() -> None:
    """A job may now have several tasks, and SQLite cannot drop a constraint."""
    for table in ("task_inputs", "tasks"):
        op.execute(f"CREATE TEMPORARY TABLE old_{table} AS SELECT * FROM {table}")
        op.drop_table(table)
    op.create_table(
        "tasks",
        sa.Column("seq", _SERIAL, primary_key=True),
        sa.Column("job_id", sa.Text(), sa.ForeignKey("jobs.id"), nullable=False),
        _required("part", sa.Integer(), "0"),
        sa.Column("split_count", sa.Integer()),
        _required("place", sa.Integer(), "1"),
        _required("tenant_id", sa.Text()),
        sa.Column("batch_id", sa.Text()),
        _required("op", sa.Text()),
        _required("lane", sa.Text()),
        sa.Column("batch_key", sa.Text()),
        _required("own_s", sa.Double()),
        _required("shared_s", sa.Double()),
        _required("memory_bytes", sa.BigInteger()),
        _required("ledger_rows", sa.Integer()),
        _required("attempts", sa.Integer(), "0"),
        _required("progress", sa.Double(), "0"),
        _required("crashes", sa.Integer()),
        _required("postponements", sa.Integer(), "0"),
        _required("not_before", sa.Double(), "0"),
        sa.Column("worker_id", sa.Text()),
        sa.Column("claim", sa.Text()),
        sa.Column("secret_blob", sa.Text()),
        sa.Column("result", sa.Text()),
        sa.Column("work", sa.Text()),
    )
    op.create_index("tasks_by_job", "tasks", ["job_id", "part"], unique=True)
    op.create_index("tasks_by_claim", "tasks", ["claim"], **_where("claim IS NOT NULL"))
    op.create_index(
        "tasks_waiting", "tasks", ["lane", "tenant_id", "place", "seq"], **_where("claim IS NULL")
    )
    op.create_table(
        "task_inputs",
        sa.Column("job_id", sa.Text(), sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("object_id", sa.Text(), sa.ForeignKey("objects.id"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("task_inputs_by_object", "task_inputs", ["object_id"])
    # An id takes 40 bytes of `work`.
    op.execute(
        f"INSERT INTO tasks ({_KEPT_TASK_COLUMNS}, ledger_rows) "
        f"SELECT {_KEPT_TASK_COLUMNS}, length(work) / 40 + "
        "(SELECT output_count FROM jobs WHERE id = job_id) FROM old_tasks ORDER BY seq"
    )
    op.execute("INSERT INTO task_inputs SELECT job_id, object_id FROM old_task_inputs")
    for table in ("task_inputs", "tasks"):
        op.execute(f"DROP TABLE old_{table}")
