"""Sub-goals: found in demonstrations, and paid for in training."""
