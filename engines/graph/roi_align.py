"""The rotated ROIAlign as an ONNX node, and its form in standard operators."""

import onnx
import onnx.inliner
import onnx.parser

from ..engine import ROI_ALIGN
from .edit import attributes, copy_of, fold_constants, replace_all

DOMAIN = "palm_edge"
OPSET = 19

# The grid is laid out as [sample within the bin, bin], so that the mean adds up whole rows.
# Everything that does not depend on `features` or `boxes` folds to a constant at load time.
STANDARD_FORM = f"""
<domain: "{DOMAIN}", opset_import: ["" : {OPSET}]>
{ROI_ALIGN} <output_size, samples, spatial_scale> (features, boxes) => (pooled) {{
    zero = Constant <value_float = 0.0> ()
    half = Constant <value_float = 0.5> ()
    one = Constant <value_float = 1.0> ()
    axis_0 = Constant <value_ints = [0]> ()
    axis_2 = Constant <value_ints = [2]> ()
    bins = Constant <value_int: int = @output_size> ()
    taps = Constant <value_int: int = @samples> ()
    scale = Constant <value_float: float = @spatial_scale> ()

    bin_count = Cast <to = 1> (bins)
    tap_count = Cast <to = 1> (taps)
    bin_starts = Range (zero, bin_count, one)
    tap_starts = Range (zero, tap_count, one)
    tap_centres = Add (tap_starts, half)
    tap_offsets = Div (tap_centres, tap_count)
    column_shape = Constant <value_ints = [-1, 1]> ()
    tap_column = Reshape (tap_offsets, column_shape)
    in_bins = Add (tap_column, bin_starts)
    from_edge = Div (in_bins, bin_count)
    line = Sub (from_edge, half)
    across_axes = Constant <value_ints = [0, 2, 4]> ()
    down_axes = Constant <value_ints = [1, 3, 4]> ()
    across = Unsqueeze (line, across_axes)
    down = Unsqueeze (line, down_axes)
    pick_u = Constant <value_floats = [1.0, 0.0, 0.0]> ()
    pick_v = Constant <value_floats = [0.0, 1.0, 0.0]> ()
    pick_1 = Constant <value_floats = [0.0, 0.0, 1.0]> ()
    us = Mul (across, pick_u)
    vs = Mul (down, pick_v)
    uvs = Add (us, vs)
    homogeneous = Add (uvs, pick_1)
    points_shape = Constant <value_ints = [1, -1, 3]> ()
    points = Reshape (homogeneous, points_shape)

    x, y, size, degrees = Split <axis = 1, num_outputs = 4> (boxes)
    to_radians = Constant <value_float = 0.017453292519943295> ()
    turn = Mul (degrees, to_radians)
    cos = Cos (turn)
    sin = Sin (turn)
    along = Mul (size, cos)
    aside = Mul (size, sin)
    back = Neg (aside)
    entries = Concat <axis = 1> (along, aside, back, along, x, y)
    axes_shape = Constant <value_ints = [-1, 3, 2]> ()
    axes = Reshape (entries, axes_shape)

    shape = Shape (features)
    width_height = Constant <value_ints = [3, 2]> ()
    extent = Gather (shape, width_height)
    pixels = Cast <to = 1> (extent)
    radius = Mul (pixels, half)
    to_unit = Div (scale, radius)
    unit_axes = Mul (axes, to_unit)
    centre = Constant <value = float[3, 2] {{0, 0, 0, 0, 1, 1}}> ()
    centred_axes = Sub (unit_axes, centre)
    flat_grid = MatMul (points, centred_axes)

    side = Unsqueeze (bins, axis_0)
    area = Mul (side, side)
    rest = Constant <value_ints = [-1]> ()
    grid_shape = Concat <axis = 0> (axis_0, rest, area, axis_2)
    grid = Reshape (flat_grid, grid_shape)
    exact = Cast <to = 1> (features)
    sampled = GridSample <mode = "bilinear", padding_mode = "zeros", align_corners = 0> (exact, grid)
    mean = ReduceMean <keepdims = 0> (sampled, axis_2)
    pooled_shape = Concat <axis = 0> (axis_0, axis_0, side, side)
    square = Reshape (mean, pooled_shape)
    pooled = CastLike (square, features)
}}
"""


def is_roi_align(node: onnx.NodeProto) -> bool:
    return (node.domain, node.op_type) == (DOMAIN, ROI_ALIGN)


def attach_standard_form(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that any ONNX runtime can run: the custom nodes stay, defined by a local function."""
    result = copy_of(model)
    if any(map(is_roi_align, result.graph.node)):
        others = [function for function in result.functions if function.domain != DOMAIN]
        replace_all(result.functions, [*others, onnx.parser.parse_function(STANDARD_FORM)])
        if all(opset.domain != DOMAIN for opset in result.opset_import):
            result.opset_import.add(domain=DOMAIN, version=1)
    return result


def standard_form(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph in standard operators alone, with its sampling grids as constants."""
    result = onnx.inliner.inline_local_functions(attach_standard_form(model))
    replace_all(result.opset_import, [opset for opset in result.opset_import if opset.domain != DOMAIN])
    return fold_constants(result)


def plugin_form(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with its custom nodes undefined, so that TensorRT's parser looks for a plugin."""
    result = copy_of(model)
    replace_all(result.functions, [function for function in result.functions if function.domain != DOMAIN])
    for node in filter(is_roi_align, result.graph.node):
        # As floats, the fields do not depend on how wide a parser makes an ONNX integer.
        values = {name: float(value) for name, value in attributes(node).items()}
        replace_all(node.attribute, [onnx.helper.make_attribute(*item) for item in values.items()])
    return result
