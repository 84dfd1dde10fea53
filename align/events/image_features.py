"""Functions from a frame to a feature vector for each spatial location. All are jittable."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from align.errors import InputError, shown
from align.plumbing.extras import needs_extra

ImageFeatures = Callable[[Array], Float[Array, "*places channels"]]

RESNET = "timm/resnet18.a1_in1k"
_PATCH, _STRIDE, _LONGEST_SIDE = 4, 2, 96
_RESNET_SIDE = 192
_MEAN, _DEVIATION = np.array([[[[0.485, 0.456, 0.406]]], [[[0.229, 0.224, 0.225]]]], np.float32)
_BATCH_NORM_EPSILON = 1e-5


def patches(frame: UInt8[Array, "height width colours"]) -> Float[Array, "rows columns channels"]:
    """The raw pixels of overlapping patches, from 0 to 1. A large frame is first shrunk by a whole factor."""
    _check(frame, colours=(1, 2, 3, 4))
    factor = -(-max(frame.shape[:2]) // _LONGEST_SIDE)
    height, width = (side // factor for side in frame.shape[:2])
    shrunk = (frame[: height * factor, : width * factor] / 255).reshape(height, factor, width, factor, -1).mean((1, 3))
    rows, columns = (range(min(_PATCH, side)) for side in (height, width))
    windows = [
        shrunk[row : row + height - len(rows) + 1 : _STRIDE, column : column + width - len(columns) + 1 : _STRIDE]
        for row in rows
        for column in columns
    ]
    return jnp.concatenate(windows, axis=-1)


def resnet18(frame: UInt8[Array, "height width 3"]) -> Float[Array, "rows columns 64"]:
    """The first stage of a ResNet-18 trained on ImageNet (He et al., 2016; weights by Wightman et al., 2021).

    Later stages see most of a frame at once, and so cannot tell one small thing from what is around it. It needs the
    `images` extra, and downloads 47 MB on the first call.
    """
    _check(frame, colours=(3,))
    weights, scale = _resnet_weights(), _RESNET_SIDE / max(frame.shape[:2])

    def convolve(x: Array, conv: str, norm: str, stride: int = 1) -> Array:
        kernel = weights[f"{conv}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        shift = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        padding, layout = [(kernel.shape[-1] // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        kernel = kernel.transpose(2, 3, 1, 0) * gain
        return (
            jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, None, None, layout)
            + shift[None, None, None]
        )

    x = jax.image.resize(frame / 255, (*(round(scale * side) for side in frame.shape[:2]), 3), "linear")
    x = jax.nn.relu(convolve(((x - _MEAN) / _DEVIATION)[None], "conv1", "bn1", 2))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])
    for block in ("layer1.0", "layer1.1"):
        hidden = jax.nn.relu(convolve(x, f"{block}.conv1", f"{block}.bn1"))
        x = jax.nn.relu(x + convolve(hidden, f"{block}.conv2", f"{block}.bn2"))
    return x[0]


def _check(frame: object, colours: tuple[int, ...]) -> None:
    shape: tuple[int, ...] = getattr(frame, "shape", ())
    if len(shape) != 3 or shape[2] not in colours:
        raise InputError(f"a frame must be an array of [height, width, colours], not {shape or shown(frame)}")


@functools.cache
def _resnet_weights() -> dict[str, np.ndarray]:
    with needs_extra("images"):
        import huggingface_hub
        import safetensors.numpy

    return safetensors.numpy.load_file(huggingface_hub.hf_hub_download(RESNET, "model.safetensors"))
