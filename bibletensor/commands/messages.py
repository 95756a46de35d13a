"""What commands say while they work."""

import sys


def tell(message: str) -> None:
    """Tell the user something, apart from the results."""
    print(message, file=sys.stderr)
