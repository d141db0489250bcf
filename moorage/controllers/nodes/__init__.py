"""The controllers of node groups and infra nodes."""
