"""Find personal data, and swap it for stand-ins of the same shape."""
