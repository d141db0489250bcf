"""Where the pods of a SpotWorkload may run, and where they run best."""
