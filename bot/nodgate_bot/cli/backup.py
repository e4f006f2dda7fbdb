"""`nodgate backup` and `restore`."""

import asyncio
from pathlib import Path

import click

from nodgate_bot.cli.group import config_option
from nodgate_bot.config import load_config
from nodgate_bot.service.redis.backups import back_up, restore_backup, restore_in_place
from nodgate_bot.service.state_folder import StateFolder


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@config_option
def backup(file: Path, config_path: Path | None) -> None:
    """Write all that is in Redis to FILE, for `nodgate restore`. The service can be running or not."""
    back_up(load_config(config_path), file)
    click.echo(f"The backup is in {file}. It holds calls' arguments, so keep it private.")


@click.command()
@click.argument("backup", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def restore(backup: Path | None, config_path: Path | None) -> None:
    """Put BACKUP, an RDB file, into the private Redis, with its open cards ended and the emergency stop on.

    With no BACKUP, do the same to data that you have restored yourself. Stop every replica first.
    """
    config = load_config(config_path)
    with StateFolder(config.state_dir) as state:
        if backup is None:
            asyncio.run(restore_in_place(config, state))
        elif replaced := asyncio.run(restore_backup(backup, config, state)):
            click.echo(f"The data that was there is now in {replaced}.")
    click.echo(
        "Restored. Open cards have ended, since their calls may have run after the backup, and the emergency stop is"
        " on.\nStart the service, check the grants with `nodgate allow`, and then `nodgate stop --off` or /resume_all."
    )
