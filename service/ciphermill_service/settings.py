"""Settings, each of which is also a CIPHERMILL_* environment variable."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ciphermill_core.backends.names import BackendName
from ciphermill_core.host import cache_bytes, memory_bytes, usable_cores
from ciphermill_core.limits import GIB, MAX_OBJECT_BYTES, MIB


class StartupError(Exception):
    """The service cannot start as it is set up. The message says what to change."""


class Limits(BaseModel):
    """What one request, job or tenant may ask for."""

    max_object_bytes: PositiveInt = Field(MAX_OBJECT_BYTES, le=MAX_OBJECT_BYTES)
    max_request_bytes: PositiveInt = Field(32 * MIB, description="Of a JSON body.")
    max_request_values: PositiveInt = Field(1_000_000, description="In a JSON body.")
    max_request_objects: PositiveInt = Field(65_536, description="Moved by one request.")
    max_compute_bytes: PositiveInt = Field(64 * MIB, description="Of a body for /v1/compute.")
    max_batch_jobs: PositiveInt = 10_000
    max_batch_outputs: PositiveInt = 1 << 20
    max_job_outputs: PositiveInt = 65_536
    max_job_memory_bytes: PositiveInt = Field(16 * GIB, description="Estimated.")
    max_job_seconds: PositiveFloat = Field(86_400, description="Estimated, on one thread.")
    max_storage_bytes: PositiveInt = Field(1024 * GIB, description="For each tenant.")
    max_open_jobs: PositiveInt = Field(100_000, description="Queued or running, for each tenant.")
    max_requests_per_second: PositiveFloat = Field(2000, description="For each tenant.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _split_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _origin(value: str) -> str:
    """As a browser sends it, since origins are compared as text."""
    return value.lower().removesuffix("/")


_Commas = BeforeValidator(_split_commas)
_AnyCase = BeforeValidator(_lower_case)


class Settings(BaseSettings, Limits):
    """docs/operations.md describes each."""

    model_config = SettingsConfigDict(
        env_prefix="CIPHERMILL_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = Field(None, min_length=16)
    allowed_origins: Annotated[
        list[Annotated[str, AfterValidator(_origin)]], NoDecode, _Commas
    ] = []
    body_timeout_s: PositiveFloat = 30

    data_dir: Path = Path("ciphermill-data")
    ledger_url: SecretStr | None = None
    queue_url: SecretStr | None = None
    store_url: str | None = None
    min_free_bytes: int = Field(256 * MIB, ge=0)
    object_expiry_s: PositiveFloat | None = None
    job_expiry_s: PositiveFloat | None = None

    worker: bool | None = None
    threads: int = Field(default_factory=usable_cores, ge=1, le=1024)
    backends: Annotated[list[Annotated[BackendName, _AnyCase]] | None, NoDecode, _Commas] = None
    memory_bytes: PositiveInt = Field(default_factory=memory_bytes)
    cache_bytes: PositiveInt = Field(default_factory=cache_bytes)
    lease_s: float = Field(15, ge=1)
    drain_s: float = Field(25, ge=0)
    metrics_port: int | None = Field(None, ge=1, le=65535)

    log_level: Annotated[Literal["debug", "info", "warning", "error"], _AnyCase] = "info"

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})
