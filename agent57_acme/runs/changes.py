"""How one run's settings differ from another's, and which of them saved weights depend on."""

from typing import Any, NamedTuple

from agent57_acme.config import Config
from agent57_acme.config.fields import Kind
from agent57_acme.config.rendering import as_saved
from agent57_acme.config.schema import settings_of

_FIXED = settings_of(Kind.FIXED)


class Change(NamedTuple):
    name: str
    before: Any
    after: Any

    @property
    def is_allowed(self) -> bool:
        """Whether a run that has saved can go on after it."""
        return self.name not in _FIXED

    def __str__(self) -> str:
        return f"{self.name} was {self.before!r} and is now {self.after!r}"


def changes(saved: Config, asked: Config) -> list[Change]:
    before, after = saved.flat(), as_saved(asked).flat()
    return [
        Change(name, before[name], after[name]) for name in after if before[name] != after[name]
    ]
