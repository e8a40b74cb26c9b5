"""Bring a database up to this program's tables, with a backup first."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from analysis.errors import UserError
from webapp.storage.backup import back_up, default_backup_path
from webapp.storage.database import Database
from webapp.storage.keys import private_folder

SETUP_LOCK = 0xFACE  # any number that all of this program's processes agree on


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def take_turns(connection: Connection) -> None:
    """Servers that start together on one PostgreSQL database set it up one after the other."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(SETUP_LOCK)))


def schema_state(database: Database) -> str:
    """Return "empty", "old" or "current". A database from a newer program is refused."""
    if database.file and not database.file.exists():
        return "empty"
    with database.engine.connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    scripts = ScriptDirectory.from_config(alembic_config())
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise UserError(
            f"The database ({database}) is from a newer Facespace, and was left untouched. Upgrade Facespace."
        )
    return "empty" if revision is None else "current" if revision == scripts.get_current_head() else "old"


def upgrade(database: Database, data_folder: Path) -> None:
    state = schema_state(database)
    if database.file:
        private_folder(database.file.parent)
        if not database.file.exists():
            database.file.touch(mode=0o600)
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    if state == "old":
        back_up(database, default_backup_path(database, data_folder))
    if state != "current":
        with database.schema_change() as connection:
            take_turns(connection)
            config = alembic_config()
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
