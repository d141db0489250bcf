"""Which Workload gets quota next, on which flavors, and why the others wait."""
