"""Boosting that chooses its own settings."""
