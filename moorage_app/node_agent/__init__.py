"""The agent that applies a NodeGroup's settings on one node."""
