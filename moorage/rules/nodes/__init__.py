"""Decisions about node groups, their machines, and infra nodes."""
