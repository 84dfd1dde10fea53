"""The main job: finding goals in demonstrations, following a plan of them, and paying for them."""
