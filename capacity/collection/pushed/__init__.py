"""The server's side of `ullage push` and `ullage import --server`."""
