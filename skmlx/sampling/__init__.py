"""Resampling for rare labels."""
