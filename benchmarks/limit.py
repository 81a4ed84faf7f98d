"""How near a speed is to the machine's limit for matrix products."""

from functools import cache

from .workers import Worker, say


@cache
def limit(precision, device):
    with Worker("products.limit", precision=precision, device=device) as worker:
        rate = worker.ask()["rate"]
    say(f"  limit of {precision} products: {rate / 1e9:,.0f} G operations a second")
    return rate


def operations(c, sources, targets):
    "Of the weight matrices, in one forward pass over so many tokens. Attention scores and padding are not counted."
    square, feed_forward = c["d_model"] ** 2, 2 * c["d_model"] * c["d_ff"]
    source = c["encoder_layers"] * (4 * square + feed_forward) + c["decoder_layers"] * 2 * square
    target = c["decoder_layers"] * (6 * square + feed_forward) + c["d_model"] * c["vocab_size"]
    return 2 * (sources * source + targets * target)


def share(rate, precision, device):
    "The fields of a row for `rate` operations a second. Without VNNI, torch's int8 product is too slow to be a limit."
    if rate > 2 * limit(precision, device):
        return {}
    return {"share": rate / limit(precision, device), "limit": {precision: limit(precision, device)}}
