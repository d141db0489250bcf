"""Reads the cluster and the files for `explain` and `report`, and prints the answers."""
