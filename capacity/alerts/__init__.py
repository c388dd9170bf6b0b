"""Rules, the alerts they raise, and an outbox from which those are sent."""
