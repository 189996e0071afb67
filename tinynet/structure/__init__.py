"""What a model is made of: its layers and parameters, their positions, shapes and state."""

from tinynet.structure.built_ins import BUILT_INS, BuiltIn, built_in_class, is_built_in
from tinynet.structure.columns import ColumnNames, first_layers, last_layers
from tinynet.structure.containers import check_layers, select, summary
from tinynet.structure.dtypes import check_dtypes, convert
from tinynet.structure.inputs import InputSpec
from tinynet.structure.parameters import find_parameters
from tinynet.structure.positions import LayerError, label, locate, name_position
from tinynet.structure.snapshots import Snapshot, stand_in
from tinynet.structure.walking import attributes, chain, check_instance, join, layers_in, walk

__all__ = [
    "BUILT_INS",
    "BuiltIn",
    "ColumnNames",
    "InputSpec",
    "LayerError",
    "Snapshot",
    "attributes",
    "built_in_class",
    "chain",
    "check_dtypes",
    "check_instance",
    "check_layers",
    "convert",
    "find_parameters",
    "first_layers",
    "is_built_in",
    "join",
    "label",
    "last_layers",
    "layers_in",
    "locate",
    "name_position",
    "select",
    "stand_in",
    "summary",
    "walk",
]
