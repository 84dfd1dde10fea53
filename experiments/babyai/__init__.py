"""The hierarchy against the flat agent in BabyAI, a world that we did not write."""
