"""The settings of projection."""

from dataclasses import dataclass

from bibletensor.errors import require_choice, require_range


@dataclass(frozen=True)
class ProjectionSettings:
    """Which links vote, how much they count, and how votes become labels."""

    links: str = "intersect"  # `forward` takes each token's best link, and `intersect` only those best both ways.
    vote: str = "weighted"  # Under `majority` a link counts once, and under `weighted` by its posterior.
    dictionary_threshold: float = 0.3  # A word loses the tags that have under this share of its best tag's votes.
    shapes: bool = True  # Digits, symbols and punctuation are labelled by rule.
    kept_verses: float = 1.0  # This share of the verses keep their labels, the most agreed first.

    def __post_init__(self) -> None:
        require_choice("projection.links", self.links, ("forward", "intersect"))
        require_choice("projection.vote", self.vote, ("majority", "weighted"))
        require_range("projection.dictionary_threshold", self.dictionary_threshold, 0, 1)
        require_range("projection.kept_verses", self.kept_verses, 0.001, 1)
