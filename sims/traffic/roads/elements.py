"""What the parts of a scenario have in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

LONGEST_RUN = 7 * 24 * 3600

Turn = tuple[str, str]
"""From one road to another."""

Seconds = Annotated[float, Field(ge=0, le=3600)]
Span = Annotated[int, Field(ge=1, le=LONGEST_RUN)]


class Element(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True
    )
