"""Reads a Model and says what it does."""
