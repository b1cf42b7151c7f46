"""An event as kernels take it: its `placing`, `local` coordinates, `checks`, and `sorting` into a search `grid`."""
