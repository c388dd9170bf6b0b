"""One function per question, scoped to a viewer."""
