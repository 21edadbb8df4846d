"""What one column holds."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    DURATION = "duration"
    IGNORED = "ignored"


@dataclass(frozen=True)
class Column:
    name: str
    """The frame's name for it, or `feature_0`, `feature_1`... for an array."""
    kind: Kind = Kind.NUMBER
    levels: tuple[str | int | float | bool, ...] = ()
    ordered: bool = False

    def format_threshold(self, threshold: float, low: float | None = None, high: float | None = None) -> str:
        """Text for `t` in the rule `column <= t`, in the user's terms.

        Given the values `low <= threshold < high` on either side, it is the shortest text between them.
        """
        return self.format_level(int(threshold)) if self.ordered else repr(float(threshold))

    def format_level(self, code: int) -> str:
        return str(self.levels[code])
