"""The running server: its ports, its certificates, its health and its life cycle."""
