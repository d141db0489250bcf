"""The write side, which runs on the leader only."""
