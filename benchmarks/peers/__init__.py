"""Other webhooks that make the same mutation as Moorage."""
