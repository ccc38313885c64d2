"""How an exported policy takes Gymnasium's observations, and gives its actions."""

from typing import Any

from fastcritic.kernels import Spaces
from fastcritic.plugins.encoding import Encoding


def exported_encoding(spaces: Spaces, language: str) -> tuple[str, str, dict[str, Any]]:
    """Return the names of the templates for inputs and for actions, and the numbers they use."""
    encoding, constants = Encoding(spaces), dict[str, Any]()
    inputs, actions = "array", "discrete" if spaces.choices else "continuous"
    if spaces.pieces:
        inputs = "pieces"
        constants |= {"NUMBERS": int(encoding.sources[-1]) + 1, "SOURCE": encoding.sources}
        constants |= {"IS_FLAG": encoding.is_flag, "MATCH": encoding.matches}
        if language == ".py":  # C takes the pieces already joined.
            constants["PATHS"] = tuple(piece.path for piece in spaces.pieces)
            constants["CATEGORIES"] = encoding.categories
    if spaces.choice_sizes:
        actions = "combined"
        constants |= {"ACTION_SHAPE": spaces.action_shape, "DIMENSIONS": len(spaces.choice_sizes)}
        constants |= {"COMBINATION": encoding.combinations, "MASK_PLACE": encoding.mask_places}
        if language == ".py":
            constants["ACTION_TYPE"] = encoding.combinations.dtype.name
    return inputs, actions, constants
