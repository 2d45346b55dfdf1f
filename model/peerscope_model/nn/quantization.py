"""Runs a text model's linear layers in int8 or bfloat16 on a CPU, if its embeddings stay accurate."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.nn.device import supports_bfloat16, supports_int8_matmul
from peerscope_model.numeric.vectors import normalize_vectors

type LinearForward = Callable[[Tensor], Tensor]
type EncodeTexts = Callable[[Sequence[str]], np.ndarray]

# The limit on the mean of 1 − cosine over the calibration texts. A dataset's worst passage has 2 to 3 times
# the mean.
MAX_MEAN_COSINE_DISTANCE = 0.003
CALIBRATION_TEXTS = (
    "Industrial fasteners",
    "payroll, human resources, saas. The company runs payroll and benefits for small employers.",
    "A clinical-stage biotechnology company developing antibodies (IL-17, PD-1) for autoimmune disease.",
    "Operates 214 grocery stores and 3 distribution centres in Ontario; founded in 1962.",
    "Share photos and short videos with your friends, free, on iOS and Android!",
    "The company explores for, produces and markets crude oil and natural gas. It also owns pipelines, "
    "storage terminals and a refinery, and sells fuel through independent dealers.",
    "Bank holding company. Commercial loans, mortgages, deposits and wealth management.",
    "Hersteller von Ladesäulen für Elektroautos. 電気自動車の充電器",
)
# Inputs are unsigned, because VNNI multiplies uint8 by int8. Given int8 inputs, oneDNN falls back to a
# reference kernel that is thousands of times slower.
ZERO_POINT = 128
# oneDNN compiles a kernel per matrix shape and caches 1,024 of them. Padding the row count limits the shapes.
ROW_ALIGNMENT = 8


@njit(cache=True, nogil=True, error_model="numpy")
def _quantize_rows(rows: np.ndarray, smoothing: np.ndarray, alignment: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows * smoothing` as uint8 around ZERO_POINT, and each row's scale.

    Zero rows are appended up to a multiple of `alignment`. torch would need six passes over the data.
    """
    padded_row_count = (len(rows) + alignment - 1) // alignment * alignment
    quantized, scales = np.empty((padded_row_count, rows.shape[1]), np.uint8), np.empty(len(rows), np.float32)
    quantized[len(rows) :] = ZERO_POINT
    row = np.empty(len(smoothing), np.float32)
    bits = row.view(np.int32)
    for i in range(len(rows)):
        for j in range(len(row)):
            row[j] = rows[i, j] * smoothing[j]
        # Float magnitudes have the same order as their bits, and an integer maximum is vectorized.
        max_bits = np.int32(0)
        for j in range(len(row)):
            max_bits = max(max_bits, np.int32(bits[j] & 0x7FFFFFFF))
        scales[i] = max(np.int32(max_bits).view(np.float32), np.float32(1e-12)) / np.float32(127)
        inverse_scale = np.float32(1) / scales[i]
        for j in range(len(row)):
            quantized[i, j] = np.int32(np.rint(row[j] * inverse_scale)) + ZERO_POINT
    return quantized, scales


@njit(cache=True, nogil=True)
def _dequantize_sums(
    sums: np.ndarray, row_scales: np.ndarray, column_scales: np.ndarray, bias: np.ndarray
) -> None:
    """Scale the integer products in the float32 array `sums` and add `bias`, in place."""
    for i in range(len(row_scales)):
        row, row_scale = sums[i], row_scales[i]
        for j in range(len(bias)):
            row[j] = row[j] * row_scale * column_scales[j] + bias[j]


def _build_int8_forward(layer: nn.Linear, input_ranges: Tensor) -> LinearForward:
    """Quantize with one scale per token and per output channel, so that no passage affects another.

    A few input channels of a transformer are far larger than the rest, and would leave the rest few of the
    255 levels. As in SmoothQuant (Xiao et al., 2023), half of that imbalance is moved into the weights.
    """
    weight = layer.weight.detach()
    input_ranges = input_ranges.clamp_min(0.1 * input_ranges.median())
    smoothing = (weight.abs().amax(0).clamp_min(1e-5) / input_ranges).sqrt().numpy()
    unsigned_weight, weight_scales = _quantize_rows(weight.contiguous().numpy(), 1 / smoothing, 1)
    signed_weight = (unsigned_weight.astype(np.int16) - ZERO_POINT).astype(np.int8)
    packed_weight = torch.ops.onednn.qlinear_prepack(torch.from_numpy(signed_weight), None)
    bias = np.zeros_like(weight_scales) if layer.bias is None else layer.bias.detach().numpy()
    # The operator has no per-token scale, so it gets unit scales and returns the integer sums as float32.
    multiply = torch.ops.onednn.qlinear_pointwise.default
    unit_scale, no_zero_point = torch.ones(1), torch.zeros(1, dtype=torch.int64)
    operands = (packed_weight, unit_scale, no_zero_point, None)  # weight, its scale and zero point, bias
    output_options = (1.0, 0, torch.float32, "none", (), "")  # scale, zero point, dtype, no fused operation

    def forward(x: Tensor) -> Tensor:
        # Reshape in NumPy, because every torch call releases the GIL and must reacquire it.
        rows = np.ascontiguousarray(x.numpy()).reshape(-1, len(smoothing))
        tokens, token_scales = _quantize_rows(rows, smoothing, ROW_ALIGNMENT)
        sums = multiply(torch.from_numpy(tokens), 1.0, ZERO_POINT, *operands, *output_options).numpy()
        _dequantize_sums(sums, token_scales, weight_scales, bias)
        return torch.from_numpy(sums[: len(rows)].reshape(*x.shape[:-1], -1))

    return forward


def _build_bfloat16_forward(layer: nn.Linear, _: Tensor) -> LinearForward:
    weight = layer.weight.detach().bfloat16()
    bias = None if layer.bias is None else layer.bias.detach().bfloat16()
    return lambda x: functional.linear(x.bfloat16(), weight, bias).float()


def _record_activation_ranges(
    network: nn.Module, encode_texts: EncodeTexts
) -> tuple[np.ndarray, dict[nn.Linear, Tensor]]:
    """Return the calibration texts' embeddings, and each linear layer's largest input per channel."""
    batch_ranges = defaultdict(list)

    def record_range(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        batch_ranges[layer].append(inputs[0].reshape(-1, layer.in_features).abs().amax(0))

    hooks = [
        layer.register_forward_pre_hook(record_range)
        for layer in network.modules()
        if type(layer) is nn.Linear
    ]
    embeddings = encode_texts(CALIBRATION_TEXTS)
    for hook in hooks:
        hook.remove()
    return embeddings, {
        layer: torch.stack(ranges).amax(0).clamp_min(1e-5) for layer, ranges in batch_ranges.items()
    }


def reduce_precision(network: nn.Module, encode_texts: EncodeTexts) -> str:
    """Set `network` to the fastest precision that keeps `encode_texts` accurate, and return its name."""
    reference, input_ranges = _record_activation_ranges(network, encode_texts)
    # Compare centered embeddings, as ranking does. In some models the mean is nearly all of the norm.
    mean = reference.mean(axis=0)
    for precision, is_supported, build_forward in (
        ("int8", supports_int8_matmul(), _build_int8_forward),
        ("bfloat16", supports_bfloat16("cpu"), _build_bfloat16_forward),
    ):
        if not is_supported:
            continue
        for layer, ranges in input_ranges.items():
            layer.forward = build_forward(layer, ranges)  # type: ignore[method-assign, assignment]
        reduced = encode_texts(CALIBRATION_TEXTS)
        cosines = np.sum(normalize_vectors(reference - mean) * normalize_vectors(reduced - mean), axis=1)
        if 1 - cosines.mean() <= MAX_MEAN_COSINE_DISTANCE:
            return precision
        for layer in input_ranges:
            del layer.forward
    return "float32"
