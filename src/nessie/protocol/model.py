"""The base of every model that crosses a process boundary, and the field types they share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

# Canonical JSON has no exact integers past 2**53.
Count = Annotated[int, Field(ge=0, lt=2**53)]
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Hex32 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
# One line without control or direction-changing characters.
Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        min_length=1,
        max_length=120,
        pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]*$",
    ),
]


class Model(BaseModel):
    """Immutable, and refuses unknown fields."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )
