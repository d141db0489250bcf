"""`moorage plan`: what it reads, and the forms in which it prints its answer."""
