"""Settings that keep arrays worked out from them."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel

from fastcritic.sims.base import given_settings


class CachedModel(BaseModel):
    """Pydantic would compare the cached arrays, and hand them on to a copy with other settings."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return self.model_validate(given_settings(self) | dict(update or {}))
