"""Numerical routines that several learners share."""
