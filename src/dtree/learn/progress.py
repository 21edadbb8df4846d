"""The progress bar of every fit."""

from tqdm import tqdm


class Bar(tqdm):
    # Otherwise even a disabled bar starts a thread that never ends, which makes `fork` unsafe.
    monitor_interval = 0
