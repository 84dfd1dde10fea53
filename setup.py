"""Packaging for hrl-lang."""

from pathlib import Path

from setuptools import find_packages, setup

BRIDGES = {
    "craftax": ["craftax"],
    "gymnasium": ["gymnasium>=1.1"],
    "gymnax": ["gymnax"],
    "images": ["safetensors"],
    "minari": ["minari[create,hdf5]"],
    "minigrid": ["minigrid"],
    "overcooked": ["jaxmarl==0.2.0"],
    "robots": ["av", "h5py", "pyarrow"],
    "xminigrid": ["xminigrid"],
}
TOOLS = ["biopython", "build", "import-linter", "mypy", "playwright", "pytest", "pytest-xdist", "rejax", "ruff"]

setup(
    name="hrl-lang",
    version="0.1.0",
    description="Hierarchical RL with natural-language sub-goals, and Align-RUDDER, in JAX.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["align", "align.*", "hrl_lang", "hrl_lang.*"]),
    package_data={
        "": ["py.typed", "*.pyi"],
        "hrl_lang": ["pretrained/*", "pretrained/pixels/*", "reports/*.jinja", "web/static/*"],
    },
    install_requires=[
        "absl-py",
        "aiohttp",
        "babel",
        "brax",
        "charset-normalizer",
        "chex",
        "cloudpickle",
        "defusedxml",
        "fastembed",
        "filelock",
        "flax>=0.12",
        "httpx2",
        "huggingface-hub",
        "jax>=0.10.2",
        "jaxtyping",
        "jinja2",
        "json5",
        "lazy-loader",
        "matplotlib",
        "numpy",
        "openai>=3.76",
        "optax",
        "orbax-checkpoint",
        "pandas>=2",
        "pillow>=10.1",
        "protobuf",
        "psutil",
        "pydantic>=2.7",
        "rapidfuzz",
        "rlax",
        "scikit-learn",
        "scipy",
        "sentencepiece",
        "tensorboardX",
        "tqdm",
        "yarl",
    ],
    extras_require={
        **BRIDGES,
        # PyPI's PyTorch brings CUDA 13, and the cuDNN of CUDA 12 has the same file names.
        "llm": ["torch>=2.13", "transformers>=5.27"],
        "cuda": ["jax[cuda13]"],
        "tpu": ["jax[tpu]"],
        "test": [*TOOLS, *(package for packages in BRIDGES.values() for package in packages)],
        "benchmarks": ["miniworld", "parasail", "rejax", "sbx-rl"],
        "sb3": ["minari", "minigrid", "stable-baselines3"],
    },
    entry_points={
        "console_scripts": ["hrl-lang = hrl_lang.cli.main:run", "align-rudder = align.cli:run"],
    },
)
