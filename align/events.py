import dataclasses, jax
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EventDefinition:
    pass
