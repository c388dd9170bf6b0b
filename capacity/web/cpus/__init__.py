"""What the CPU pages draw."""
