"""Other projects' environments, on this one's protocol. Each needs an optional extra."""
