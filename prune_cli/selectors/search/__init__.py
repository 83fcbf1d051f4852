"""The loops and criteria that several methods share."""
