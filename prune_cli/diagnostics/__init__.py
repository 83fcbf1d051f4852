"""What `prune check` finds."""
