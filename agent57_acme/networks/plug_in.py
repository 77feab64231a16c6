"""Checks what users' code returns, and names the line at fault when it is wrong."""

import contextlib
import inspect
import re
import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.environments.steps import Metrics, Tree
from agent57_acme.errors import InputError, describe_error

PLUG_IN_LOSS = "plug_in_loss"
# The keys of a training row that the product writes itself. See docs/run-directory.md.
OWN_METRICS = re.compile(
    "env_steps|learner_updates|episodes|seconds|(steps|updates)_per_second|bottleneck"
    f"|episode_(return|length)|arm_(episodes|returns)|loss|{PLUG_IN_LOSS}|insert(_wait)?_seconds"
    "|(extrinsic|intrinsic|mixed|joint)_(reward|error|value|gradient)"
    "|(info|evaluation|[^/]*_time)/.*"
)
_NUMBERS = (jax.Array, np.ndarray, np.generic, int, float)


class UserCode(NamedTuple):
    """A function or method of a plug-in, and how to speak of it."""

    setting: str  # Such as `intrinsic.reward`.
    plug_in: str  # That setting's value.
    name: str
    function: Callable[..., Any]
    returns: str  # What it must return, in words.

    def __str__(self) -> str:
        with contextlib.suppress(TypeError, OSError):  # Not every callable has source code.
            source = inspect.unwrap(self.function)
            line = inspect.getsourcelines(source)[1]
            return f"`{self.name}` ({inspect.getsourcefile(source)}:{line})"
        return f"`{self.name}`"

    @property
    def owner(self) -> str:
        return f"{self.setting} '{self.plug_in}'"

    def refusal(self, problem: str) -> InputError:
        return InputError(f"{self.owner}: {self} {problem}. It must return {self.returns}.")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Turns any exception into a refusal that has the plug-in's line."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            modules = self.plug_in.partition(":")[0], str(getattr(self.function, "__module__", ""))
            problem = f"raised {describe_error(error, modules)}"
            if isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError):
                problem += ". It runs under jax.jit, so use jax.numpy, and jnp.where for an `if`"
            raise self.refusal(problem) from error

    def parts(self, output: Any, count: int) -> tuple[Any, ...]:
        if not isinstance(output, tuple | list) or len(output) != count:
            raise self.refusal(f"returned {describe(output)} where {count} values belong")
        return tuple(output)

    def floats(self, what: str, value: Any, shape: tuple[int, ...]) -> jax.Array:
        if not is_real(value) or jnp.shape(value) != shape:
            wanted = f"shape {list(shape)}" if shape else "a scalar"
            raise self.refusal(f"returned {describe(value)} as {what}, which needs {wanted}")
        return jnp.asarray(value, jnp.float32)

    def arrays(self, what: str, tree: Tree, accepts: Callable[[Any], bool]) -> Tree:
        for path, leaf in jax.tree.leaves_with_path(tree):
            if not accepts(leaf):
                raise self.refusal(f"returned {describe(leaf)} as {_place(what, path)}")
        return jax.tree.map(jnp.asarray, tree)

    def like(self, what: str, new: Tree, old: Tree) -> Tree:
        """Returns `new` in the dtypes of `old`, whose structure and shapes it must have."""
        structures: tuple[Any, Any] = jax.tree.structure(new), jax.tree.structure(old)
        if structures[0] != structures[1]:
            raise self.refusal("returned {} as {}, but was given {}".format(what, *structures))

        def cast(path: Any, after: jax.Array, before: jax.Array) -> jax.Array:
            if after.shape != before.shape or not _keeps_its_value(after.dtype, before.dtype):
                change = f"from {describe(before)} to {describe(after)}"
                raise self.refusal(f"changed {_place(what, path)} {change}")
            return after if after.dtype == before.dtype else after.astype(before.dtype)

        return jax.tree.map_with_path(cast, self.arrays(what, new, is_array), old)

    def metrics(self, metrics: Any, prefix: str, taken: Collection[str]) -> Metrics:
        """Returns float metrics. A name that is the product's or `taken` becomes `prefix/name`."""
        if not isinstance(metrics, Mapping) or not all(isinstance(key, str) for key in metrics):
            raise self.refusal(f"returned {describe(metrics)} as metrics, not a dict by name")
        renamed = {}
        for name, value in metrics.items():
            if not is_real(value) or not jnp.size(value):
                raise self.refusal(f"returned {describe(value)} as the metric '{name}'")
            if OWN_METRICS.fullmatch(name) or name in taken or name.startswith(f"{prefix}/"):
                name = f"{prefix}/{name}"
            renamed[name] = jnp.asarray(value, jnp.float32)
        return renamed


def is_array(value: Any) -> bool:
    """Whether `value` is something that JAX can hold, such as numbers or a random key."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind not in "OSUMm"
    return isinstance(value, _NUMBERS)


def is_real(value: Any) -> bool:
    return is_array(value) and _rank(jnp.asarray(value).dtype) is not None


def is_float(value: Any) -> bool:
    return is_array(value) and jnp.issubdtype(jnp.asarray(value).dtype, jnp.floating)


def describe(value: Any) -> str:
    if isinstance(value, jax.Array | np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, tuple | list | Mapping):
        return f"a {type(value).__name__} of {len(value)}"
    return reprlib.repr(value)


def abstract(observation: Tree, *leading: int) -> Tree:
    """Returns the shapes [*leading, ...] of `observation`, for `jax.eval_shape`."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*leading, *x.shape), x.dtype), observation)


def _place(what: str, path: Any) -> str:
    return what + jax.tree_util.keystr(path)


def _rank(dtype: Any) -> int | None:
    kinds = (jnp.bool_, jnp.integer, jnp.floating)
    return next((rank for rank, kind in enumerate(kinds) if jnp.issubdtype(dtype, kind)), None)


def _keeps_its_value(source: Any, target: Any) -> bool:
    """Integers may be stored as floats, but a float would be cut short as an integer."""
    low, high = _rank(source), _rank(target)
    return source == target or (low is not None and high is not None and low <= high)
