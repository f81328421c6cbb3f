"""Helpers that the Python tests share. Those for the C tests are in c/."""
