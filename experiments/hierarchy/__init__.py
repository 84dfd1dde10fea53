"""The language-hierarchy paper's figures, and its join with Align-RUDDER."""
