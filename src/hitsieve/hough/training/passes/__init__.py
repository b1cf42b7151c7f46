"""A model's passes: the `recipes` for them, a `trial` on events, `choosing` among them, and their `layouts`."""
