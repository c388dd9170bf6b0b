"""What the pages for users, teams, tokens and clusters share."""
