"""An event as kernels take it: `local` coordinates, `checks` against the model, and `sorting` into a search `grid`."""
