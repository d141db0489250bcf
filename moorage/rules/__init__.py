"""Pure decisions: typed objects and a time in, a decision and its reason out."""
