"""`bibletensor cache`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    cache = commands.add_parser(
        "cache",
        help="show the cache's size, or clear it",
        description="Show what the cache holds. Clearing it loses no model: later runs compute again what they need.",
    )
    cache.add_argument("folder", type=Path, nargs="?", help="as given to train with cache= (default: the user's cache)")
    cache.add_argument("--clear", action="store_true", help="remove the entries")
    cache.add_argument("--only", metavar="STAGE", help="just one row of the table, such as links")
    cache.set_defaults(action=run_cache)


def run_cache(options: Namespace) -> None:
    """Print the cache's size by stage, and clear it if that was asked for."""
    from bibletensor.errors import UserError
    from bibletensor.reporting.tables import print_table
    from bibletensor.runtime.cache import STAGE_VERSIONS, cache_folder, clear, stored_files

    if options.only and options.only not in STAGE_VERSIONS:
        raise UserError(f"--only {options.only} is not known. Choose from: {', '.join(STAGE_VERSIONS)}.")
    folder = cache_folder(options.folder)
    if options.folder and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the cache of a run.")
    stages = [options.only] if options.only else list(STAGE_VERSIONS)

    sizes = {stage: list(stored_files(folder, stage).values()) for stage in stages}
    sizes["total"] = [size for stage in stages for size in sizes[stage]]
    print_table(["stage", "entries", "MB"], [[name, len(found), sum(found) / 1e6] for name, found in sizes.items()])
    if not options.clear:
        print(f"The cache is {folder}")
        return
    for stage in stages:
        clear(folder, stage)
    print(f"These were removed from {folder}")
