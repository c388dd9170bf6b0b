"""Pod sizes that an operator has published, kept so that Ullage can warn when they stop fitting."""
