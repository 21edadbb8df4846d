"""The largest inputs that are accepted."""

MAX_ROWS = 2**30
MAX_COLUMNS = 2**20
MAX_LEVELS = 2**24 - 1  # Every code is then exact as a float32.
MAX_DERIVED = 2**10
MAX_CLASSES = 2**16


def check_shape(n_rows: int, n_columns: int, name: str = "X") -> None:
    shape = (n_rows, n_columns)
    if n_columns == 0:
        raise ValueError(
            f"{name} has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if n_rows == 0:
        raise ValueError(f"{name} has no rows: 0 sample(s) (shape={shape}) while a minimum of 1 is required.")
    if n_rows > MAX_ROWS:
        raise ValueError(f"{name} has {n_rows:,} rows, but the limit is {MAX_ROWS:,}. Pass a part of them.")
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{name} has {n_columns:,} columns, but the limit is {MAX_COLUMNS:,}. Pass a part of them."
        )
