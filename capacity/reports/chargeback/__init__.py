"""What each namespace, team or pod cost over a period."""
