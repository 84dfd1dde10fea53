"""The network, its heads, the hierarchy, and the policy of a trained agent."""
