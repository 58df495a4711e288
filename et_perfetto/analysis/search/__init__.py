"""The search for an order of steps, results in place and offsets that make a method's arenas smallest."""
