"""The machine's limit: the fastest large matrix product that torch offers in each format."""

import torch
from torch.utils.benchmark import Timer

from ..workers import THREADS, receive, reply


def _products(n, precision, device):
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}[precision]
    x, w = (torch.randn(n, n, device=device).mul(10).to(dtype) for _ in range(2))
    if precision == "int8":
        yield lambda: torch._int_mm(x, w.T)
        return
    yield lambda: x @ w.T
    if device == "cpu" and (precision == "fp32" or torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        packed = torch.ops.mkldnn._reorder_linear_weight(w, n)
        yield lambda: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")


def limit(precision, device):
    "Operations a second, where a multiply-add is two."
    receive()
    rates = [
        2 * n**3 / min(Timer("f()", globals={"f": f}, num_threads=THREADS).blocked_autorange(min_run_time=0.15).times)
        for n in ([1024, 2048] if device == "cpu" else [8192])
        for f in _products(n, precision, device)
    ]
    reply(device, rate=max(rates))
