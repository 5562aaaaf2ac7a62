"""Results, comparisons and their statistics."""
