"""How large a table may be. Rows have no limit."""

from downslope.errors import InputError

MAX_COLUMNS = 20_000  # of a file or frame; a numeric array or sparse matrix may be wider
MAX_CLASSES = 10_000
MAX_LEVELS = 500  # categories of one column that get a feature; the others are pooled
MAX_FEATURES = 50_000  # that the text and date columns of one table may turn into
MAX_CELL = 10_000_000  # characters


def check_width(width: int, source: str) -> None:
    """Refuse a table with more columns than the limit."""
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Leave some out, or pass an array or sparse matrix in Python."
        )


def check_features(count: int) -> None:
    """Refuse text and date columns that turn into more features than the limit."""
    if count > MAX_FEATURES:
        raise InputError(
            f"The text and date columns would make {count:,} features; the limit is "
            f"{MAX_FEATURES:,}. Drop those with the most categories."
        )
