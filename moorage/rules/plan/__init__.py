"""`moorage plan`: turns pods, policies and a catalog into the cheapest fleet that runs them."""
