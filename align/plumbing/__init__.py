"""What any program needs and both packages share: the only part of `align` beyond its public names for `hrl_lang`.

Only `minmax` imports JAX, so a command's `--help` can use the rest.
"""
