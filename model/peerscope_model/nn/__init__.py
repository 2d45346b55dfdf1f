"""Neural networks and their runtime support. No package below this layer imports torch."""
