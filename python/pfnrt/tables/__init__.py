"""From any record, frame or array to the cells that the runtime reads."""
