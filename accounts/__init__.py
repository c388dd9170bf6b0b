"""Users, teams, roles and tokens: who may see what."""
