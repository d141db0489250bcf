"""The API client and the cache of the cluster's state."""
