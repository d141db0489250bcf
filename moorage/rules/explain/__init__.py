"""Runs the server's rules on a picture of the cluster, for `explain` and `report`."""
