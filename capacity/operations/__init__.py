"""Looking after an installation: backup, restore and the doctor."""
