"""Putting Moorage into a cluster, and taking it out."""
