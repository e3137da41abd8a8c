"""Programs for maintainers, which need data that the project does not distribute."""
