"""The manual names every route, setting, limit and metric."""

import re
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_service import telemetry
from ciphermill_service.api.app import bare_app
from ciphermill_service.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "api.md").read_text() + (DOCS / "operations.md").read_text()


def test_nothing_is_left_out():
    paths = [re.sub(r"\{\w+\}", "{id}", path) for path in bare_app().openapi()["paths"]]
    names = [
        *(f"{path}`" for path in paths if not path.startswith("/v1/benchmarks/")),
        *(f"`{name}`" for name in (*Settings.model_fields, *OPERATIONS)),
        *(
            f"`{value.describe()[0].name}"
            for value in vars(telemetry).values()
            if isinstance(value, MetricWrapperBase)
        ),
    ]
    assert [name for name in names if name not in MANUAL] == []
