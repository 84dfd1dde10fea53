"""The dynamic programmes, on integer event ids.

`prefix` scores episodes against a profile, through `lanes` on a CPU and `rows` elsewhere. `pairs` scores sequences
against each other and `path` aligns two profiles; both advance by the row in `affine`.
"""
