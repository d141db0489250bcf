"""What is wrong with an install, judged from its objects, and how to fix it."""
