"""Hierarchies and exclusions among labels."""
