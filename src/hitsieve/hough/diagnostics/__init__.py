"""Looking into a model: `explain` a lost track, `tune` the cells, and draw a `picture` of the array."""
