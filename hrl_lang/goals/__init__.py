"""Finds goals in demonstrations, follows a plan of them, and computes their rewards."""
