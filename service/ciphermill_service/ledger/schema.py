"""The ledger's tables as they stand after the last migration. Times are Unix seconds."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column of exactly the type INTEGER, which has 64 bits.
_Serial = BigInteger().with_variant(Integer, "sqlite")
_Json = JSON(none_as_null=True)


def _sparse_index(name: str, *columns: str) -> Index:
    """An index of only the rows that have a value in its last column."""
    present = text(f"{columns[-1]} IS NOT NULL")
    return Index(name, *columns, sqlite_where=present, postgresql_where=present)


# One row. Its id prefixes this ledger's names in the store and the queue; its secret seals cursors.
installation = Table(
    "installation",
    metadata,
    Column("id", Text, primary_key=True),
    Column("secret", Text, nullable=False),
)

tenants = Table(
    "tenants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("open_jobs", BigInteger, nullable=False),
    Column("stored_rows", BigInteger, nullable=False, server_default="0"),  # of this ledger
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False),
    Column("sha256", Text, nullable=False, unique=True),
    Column("label", Text, nullable=False),
    Column("operator", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

# A blob is a file in the store. It holds one or more objects and goes when the last of them does.
blobs = Table(
    "blobs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("pending_until", Double),  # set while a long upload is being recorded
    _sparse_index("blobs_pending", "pending_until"),
)

# Blobs that are yet to be removed from the store.
garbage = Table("garbage", metadata, Column("name", Text, primary_key=True))

objects = Table(
    "objects",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False),
    Column("blob", ForeignKey("blobs.name"), nullable=False),
    Column("start", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("checksum", Text, nullable=False),
    Column("sha256", Text),
    Column("kind", Text),
    Column("summary", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Index("objects_by_tenant", "tenant_id", "seq"),
    Index("objects_by_blob", "blob"),
    _sparse_index("objects_by_sha256", "tenant_id", "sha256"),
    _sparse_index("objects_by_expiry", "expires_at"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False),
    Column("batch_id", Text),
    Column("op", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("asked_backend", Text, nullable=False),
    Column("backend", Text, nullable=False),  # the one that ran it, else the one asked for
    Column("progress", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("expires_in", Double),
    Column("expires_at", Double),
    Column("host", Text),
    Column("units", _Json, nullable=False),  # how many of each measured unit the job is
    Column("warnings", _Json, nullable=False),
    Column("metrics", _Json),
    Column("error", _Json),
    Column("output_count", Integer, nullable=False),
    Column("time_bin", Integer),  # of a succeeded job's total time: see bins.py
    Column("fell_back", Boolean),  # true, or else null
    # The rest come last, so that SQLite can read a row without its long lists.
    Column("outputs", _Json, nullable=False),
    Column("charged_rows", Integer, nullable=False, server_default="1"),  # in `stored_rows`
    Column("synced_at", Double),  # see `jobs.repository.sync`
    Column("inputs", _Json, nullable=False, server_default="[]"),
    Index("jobs_by_tenant", "tenant_id", "seq"),
    Index("jobs_by_status", "tenant_id", "status", "seq"),
    Index("jobs_by_op", "tenant_id", "op", "seq"),
    Index("jobs_by_backend", "tenant_id", "backend", "seq"),
    Index("jobs_by_end", "tenant_id", "ended_at", "status", "backend", "time_bin", "fell_back"),
    _sparse_index("jobs_by_fallback", "tenant_id", "fell_back"),
    _sparse_index("jobs_by_batch", "batch_id"),
    _sparse_index("jobs_by_expiry", "expires_at"),
)

# A long batch is recorded over many transactions. While its row is here, it is not yet accepted.
pending_batches = Table(
    "pending_batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant_id", Text, nullable=False),
    Column("seen_at", Double),  # when its request last added to it; null once it is given up
)

# What only an open job needs: one task, or one for each part of a job that workers share. A job
# ends by deleting its tasks, which can happen only once.
tasks = Table(
    "tasks",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("job_id", ForeignKey("jobs.id"), nullable=False),
    Column("part", Integer, nullable=False, server_default="0"),
    Column("split_count", Integer),  # what `Operation.split` was asked for, if the job is shared
    Column("place", Integer, nullable=False, server_default="1"),  # 0 for parts, which go first
    Column("tenant_id", Text, nullable=False),
    Column("batch_id", Text),
    Column("op", Text, nullable=False),
    Column("lane", Text, nullable=False),
    Column("batch_key", Text),
    Column("own_s", Double, nullable=False),
    Column("shared_s", Double, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    Column("ledger_rows", Integer, nullable=False),  # about how many claiming or ending it touches
    Column("attempts", Integer, nullable=False, server_default="0"),  # of a part
    Column("progress", Double, nullable=False, server_default="0"),  # of a part
    Column("crashes", Integer, nullable=False),
    Column("postponements", Integer, nullable=False, server_default="0"),
    Column("not_before", Double, nullable=False, server_default="0"),
    Column("worker_id", Text),
    Column("claim", Text),  # names the one attempt that may end the task; null while it waits
    Column("secret_blob", Text),
    Column("result", Text),  # of a part that is done, which keeps its claim but has no worker
    Column("work", Text),  # in part 0 alone
    Index("tasks_by_job", "job_id", "part", unique=True),
    Index(
        "tasks_waiting",
        "lane",
        "tenant_id",
        "place",
        "seq",
        sqlite_where=text("claim IS NULL"),
        postgresql_where=text("claim IS NULL"),
    ),
    _sparse_index("tasks_by_claim", "claim"),
)

# The objects that open jobs need.
task_inputs = Table(
    "task_inputs",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("object_id", ForeignKey("objects.id"), primary_key=True),
    Index("task_inputs_by_object", "object_id"),
    sqlite_with_rowid=False,
)

# What a worker found when it planned a large circuit, for the tenant's other jobs that run it.
verdicts = Table(
    "verdicts",
    metadata,
    Column("tenant_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("verdict", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("verdicts_by_age", "created_at"),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("tenant_id", Text, primary_key=True),
    Column("key_sha256", Text, primary_key=True),
    Column("request_sha256", Text, nullable=False),
    Column("target_id", Text, nullable=False),  # a job or a batch
    Column("created_at", Double, nullable=False),
    Index("idempotency_keys_by_age", "created_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    Column("backends", _Json, nullable=False),
    Column("lease_ends_at", Double, nullable=False),  # by the database's clock
)

benchmark_runs = Table(
    "benchmark_runs",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("status", Text, nullable=False),
    Column("running", Boolean, unique=True),  # true for the one live run, else null
    Column("options", _Json, nullable=False),
    Column("error", Text),
    Column("cases_done", Integer, nullable=False),
    Column("cases_total", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("report", _Json),
)

measurements = Table(
    "measurements",
    metadata,
    Column("host", Text, primary_key=True),
    Column("unit", Text, primary_key=True),
    Column("backend", Text, primary_key=True),
    Column("seconds", Double, nullable=False),
)
