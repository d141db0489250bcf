"""What placement is judged by: the problem, its rules and its least cost. None of it is I/O."""
