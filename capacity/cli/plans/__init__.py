"""What `ullage plan` is made of. Nothing here imports Django, so it runs without a database."""
