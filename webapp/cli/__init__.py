"""The command line. Commands import what they need when they run, so that --help is quick."""

import errno
import platform
from typing import Any

import click

from analysis.errors import UserError
from webapp.cli import (
    analyze,
    backup,
    check,
    demo,
    export,
    groups,
    hyperface,
    init,
    password,
    prolific,
    report,
    serve,
    simulate,
    train,
    verify,
    wave,
)

NEED_TORCH = {"torch", "torchvision", "timm", "safetensors"}
ANALYSIS_ONLY = {
    *NEED_TORCH,
    *("insightface", "onnx", "onnxruntime", "cv2", "matplotlib"),
    *("nibabel", "nilearn", "dask", "distributed", "threadpoolctl", "sklearn", "pingouin", "h5py"),
}
NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


def _advice_on_missing(library: str) -> str:
    if library in NEED_TORCH and (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        return (
            "Networks need torch, which has no current build for Intel Macs. Run them on another machine and give "
            "their `rdms`. On Apple silicon, install a Python for arm64."
        )
    return (
        f"This install lacks {library}, as a server's does. Run `pip install .` in the checkout, "
        "or analyse an export on another machine."
    )


def _is_database_fault(error: Exception) -> bool:
    """Tell a full, damaged or distant database from a mistake in the code, which has another class."""
    import sqlite3

    import psycopg
    from sqlalchemy import exc

    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    is_damaged = type(cause) is sqlite3.DatabaseError
    return is_damaged or isinstance(cause, sqlite3.OperationalError | psycopg.OperationalError)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of a study's life

    def invoke(self, ctx: click.Context) -> Any:
        """Show a user's mistake as a short message, with no traceback."""
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in ANALYSIS_ONLY:
                raise
            raise click.ClickException(_advice_on_missing(error.name)) from error
        except OSError as error:
            if error.errno in NO_ROOM:
                place = f"{error.filename}: " if error.filename else ""
                raise click.ClickException(
                    f"{place}{error.strerror}. Earlier files are as they were. Free some space, and run this again."
                ) from error
            if not error.filename:
                raise
            raise click.ClickException(
                f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
            ) from error
        except Exception as error:
            if not _is_database_fault(error):
                raise
            reason = str(getattr(error, "orig", error)).strip().splitlines()[0]
            raise click.ClickException(
                f"The database cannot be used: {reason}. Check its disk, and FACESPACE_DATABASE_URL if you set it."
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="facespace")
def main() -> None:
    """Run face studies online, and compare the answers with networks and the brain.

    STUDY is a folder with a study.toml, or a .toml file. It defaults to $FACESPACE_STUDY, then study/.
    """


for command in (
    *(demo.demo, init.init, check.check, serve.serve, simulate.simulate, prolific.prolific, wave.wave),
    *(export.export, groups.groups, analyze.analyze, report.report, train.train, verify.verify),
    *(hyperface.hyperface, backup.backup, backup.restore, password.password),
):
    main.add_command(command)
