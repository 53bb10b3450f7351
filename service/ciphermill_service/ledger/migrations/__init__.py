"""Alembic migrations. A revision's id is the number in its file's name: versions/v0001_….py."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from ciphermill_service.settings import StartupError

_HERE = Path(__file__).parent
_ADVISORY_LOCK = 0xC1FE_0001


def upgrade(db: Connection) -> None:
    """Bring the schema up to date in the caller's transaction. Processes take turns."""
    if db.dialect.name == "postgresql":
        db.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
    known = sorted(path.name[1:5] for path in _HERE.glob("versions/v*.py"))
    current = _revision(db)
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise StartupError(
            f"the ledger has format {current}, and this release reads up to {known[-1]}: "
            "run the release that last opened it, or a later one"
        )

    # Alembic takes a quarter of a second to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "ciphermill_service.ledger:migrations")
    command.upgrade(config, "head")


def _revision(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    revision: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
