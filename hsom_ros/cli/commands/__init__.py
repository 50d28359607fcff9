"""One module a command. Each defines `command`, and imports heavy libraries only when run."""
