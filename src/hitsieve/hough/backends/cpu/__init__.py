"""A pass on the CPU: `backend` keeps its memory, and threads share out its `chunks`, `prefetching` as they go."""
