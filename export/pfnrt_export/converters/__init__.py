"""One converter for each kind of checkpoint. Each gives the sections of a weights file."""
