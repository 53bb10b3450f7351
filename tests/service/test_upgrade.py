"""Every format of the data directory that there has been still opens."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
import seal
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ciphermill_service.ledger import migrations, schema
from ciphermill_service.runtime import open_ledger
from ciphermill_service.settings import Settings
from tests.service.keep_format import BITS, KEPT, RING
from tests.service.work import decrypt_bits
from tests.support.seal import SealSession
from tests.support.service import Service

FORMATS = sorted(path.name[1:5] for path in Path(migrations.__file__).parent.glob("versions/v*.py"))


@pytest.mark.parametrize("revision", FORMATS)
def test_a_kept_data_directory_opens_with_its_keys_results_and_queue(tmp_path, revision):
    kept, ring = KEPT / revision, SealSession(*RING)
    facts = json.loads((kept / "facts.json").read_text())
    secret = ring.context.from_secret_str((kept / "seal-secret.key").read_bytes())
    ring.decryptor = seal.Decryptor(ring.context, secret)
    pairs = zip(ring.random_values(1), ring.random_values(2), strict=True)
    product = [x * y % ring.t for x, y in pairs]

    shutil.copytree(kept / "data", tmp_path / "data")
    with Service(tmp_path) as service:
        http = service.client(facts["api_key"])

        def outputs(name):
            return list(map(http.download, http.wait({"id": facts[name]})["outputs"]))

        for name in ("succeeded", "queued_product"):
            assert list(map(ring.decrypt, outputs(name))) == [product]
        assert decrypt_bits(outputs("queued_bits"), int(facts["p"], 16)) == BITS
        assert http.job({"id": facts["cancelled"]})["status"] == "cancelled"
        again = http.post("/v1/jobs", json=facts["request"], headers={"Idempotency-Key": "kept"})
        assert again.json()["id"] == facts["succeeded"]
        assert ring.decrypt(http.download(http.run(facts["request"])["outputs"][0])) == product


def test_the_migrations_make_the_schema_that_the_code_uses(tmp_path):
    async def differences():
        async with open_ledger(Settings(data_dir=tmp_path)) as ledger:
            return await ledger.read(
                lambda db: compare_metadata(MigrationContext.configure(db), schema.metadata)
            )

    assert asyncio.run(differences()) == []
