"""One pass over one event. `base` says what that is, and `cpu` and `cuda` do it without knowing each other."""
