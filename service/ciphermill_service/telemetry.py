"""Prometheus metrics. None has a label that names a tenant, a job or an object."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)

# Counted by each API process.
HTTP_REQUESTS = Counter(
    "ciphermill_http_requests", "Requests answered.", ["method", "route", "status"]
)
HTTP_SECONDS = Histogram(
    "ciphermill_http_request_seconds", "Time to answer.", ["method", "route"], buckets=_SECONDS
)
JOBS_ACCEPTED = Counter("ciphermill_jobs_accepted", "Jobs acknowledged.", ["op"])

# Counted by the process that ends the job: a worker, or the API for a cancellation.
JOBS_ENDED = Counter("ciphermill_jobs_ended", "Jobs ended.", ["op", "backend", "status"])
JOB_SECONDS = Histogram(
    "ciphermill_job_seconds",
    "Time of succeeded jobs, by phase: queue, compute or total.",
    ["op", "backend", "phase"],
    buckets=_SECONDS,
)
FALLBACKS = Counter("ciphermill_fallbacks", "Times that auto passed over a backend.", ["backend"])
JOBS_REQUEUED = Counter("ciphermill_jobs_requeued", "Jobs put back to be run again.", ["cause"])

# Read from the ledger every few seconds by each API process, so all of them give the same.
OPEN_JOBS = Gauge("ciphermill_open_jobs", "Jobs queued or running.", ["lane", "status"])
QUEUE_DEPTH = Gauge(
    "ciphermill_queue_depth", "Jobs and parts of jobs that wait for a worker.", ["lane"]
)
WORKERS = Gauge("ciphermill_workers", "Live workers that offer a backend.", ["backend"])
STORED_BYTES = Gauge("ciphermill_stored_bytes", "Bytes of objects, over all tenants.")
