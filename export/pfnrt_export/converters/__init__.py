"""One converter for each kind of checkpoint. Each gives None for a checkpoint of another kind."""
