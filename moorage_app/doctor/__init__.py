"""Reads an install for `moorage doctor`, and prints what was found."""
