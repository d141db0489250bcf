"""Answers the API server's admission calls."""
