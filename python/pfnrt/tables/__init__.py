"""From any frame or array to the doubles that the runtime reads."""
