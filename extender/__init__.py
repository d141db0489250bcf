"""Answers kube-scheduler's extender calls."""
