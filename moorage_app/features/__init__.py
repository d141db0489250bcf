"""One module for each feature, which plugs its parts into the server."""
