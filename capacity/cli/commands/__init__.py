"""One module per command. Each defines `configure(parser)` and `run(args)`."""
