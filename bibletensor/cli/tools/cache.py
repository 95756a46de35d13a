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
    from bibletensor.commands.cache import inspect_cache
    from bibletensor.reporting.tables import print_table

    folder, sizes = inspect_cache(options.folder, options.only, options.clear)
    sizes["total"] = [size for entries in sizes.values() for size in entries]
    print_table(["stage", "entries", "MB"], [[name, len(found), sum(found) / 1e6] for name, found in sizes.items()])
    print(f"These were removed from {folder}" if options.clear else f"The cache is {folder}")
