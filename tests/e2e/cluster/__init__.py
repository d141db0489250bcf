"""moorage.cluster against one real API server, which these modules share."""
