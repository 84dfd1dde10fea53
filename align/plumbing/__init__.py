"""General utilities that both packages share. Apart from its public names, `hrl_lang` uses only this part of `align`.

Only `minmax` imports JAX, so a command's `--help` can use the rest.
"""
