"""Settings that keep arrays worked out from them."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel


class CachedModel(BaseModel):
    """Pydantic would compare the cached arrays, and hand them on to a copy with other settings."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return self.model_validate(given | dict(update or {}))
