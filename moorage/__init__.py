"""What the extender, the webhooks and the program share."""
