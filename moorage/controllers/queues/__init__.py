"""Admits Workloads, starts and stops their Jobs, and reports on both."""
