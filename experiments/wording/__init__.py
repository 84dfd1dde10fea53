"""How the shipped agents fare with the sentences and the pace of people."""
