"""Finds the cheapest nodes for groups of equal pods, and a lower bound. It knows only numbers."""
