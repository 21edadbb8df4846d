"""The parts of the suites `sweep` and `growth`: odd shapes of data, and everything that a user can call."""
