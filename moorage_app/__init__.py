"""The program: commands, server wiring and the sandbox."""
