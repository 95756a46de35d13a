"""The pages of a report."""

from typing import Any

from bibletensor.formats.pages import load_template


def render(template: str, **values: Any) -> str:
    """Fill in one of the report's templates."""
    return load_template(template, __package__).render(values)
