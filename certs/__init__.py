"""The webhooks' certificate authority and serving certificate."""
