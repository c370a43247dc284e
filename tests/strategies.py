"""Seeded random networks, as lists of (name, kind, options, sources)."""

import json
import random

from hypothesis import settings

import convcalc

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
LAYOUTS = {1: "cl", 2: "chw", 3: "cdhw"}


def as_spec(shape, layers):
    entries = [
        {"name": name, "type": kind, "from": sources, **options}
        for name, kind, options, sources in layers
    ]
    return json.dumps({"input": shape, "layout": LAYOUTS[len(shape) - 1], "layers": entries})


def _random_layer(rng, size, channels):
    def each(low, high):
        return [rng.randint(low, high) for _ in size]

    groups = rng.choice([g for g in range(1, channels + 1) if channels % g == 0])
    conv = {
        "filters": groups * rng.randint(1, 2),
        "kernel": each(1, 4),
        "stride": each(1, 3),
        "padding": each(0, 2),
        "dilation": each(1, 2),
        "groups": groups,
        "bias": rng.random() < 0.5,
    }
    kernel = each(2, 4)
    pool = {
        "kernel": kernel,
        "stride": each(1, 3),
        "padding": [rng.randint(0, k // 2) for k in kernel],
        "ceil_mode": rng.random() < 0.5,
    }
    extra = [rng.randrange(stride) for stride in conv["stride"]]
    return rng.choice(
        [
            ("conv", conv),
            ("conv", conv),
            ("conv", {**conv, "stride": 1, "padding": "same"}),
            ("conv_transpose", {**conv, "output_padding": extra}),
            ("maxpool", {**pool, "dilation": each(1, 2)}),
            ("avgpool", pool),
            ("adaptive_avgpool", {"size": each(2, 7)}),
            ("upsample", {"scale": each(1, 3)}),
            ("upsample", {"size": each(2, 20), "mode": rng.choice(["nearest", "linear"])}),
            ("pad", {"padding": [[rng.randint(0, 2), rng.randint(0, 2)] for _ in size]}),
            ("crop", {"size": [rng.randint(1, n) for n in size]}),
            ("batchnorm", {}),
            ("groupnorm", {"groups": groups}),
            ("prelu", {"per": rng.choice(["layer", "channel"])}),
        ]
    )


def random_graph(seed, rank=None):
    """Grows a graph a layer at a time. Its last layer may be one that does not fit."""
    rng = random.Random(seed)
    rank = rank or rng.randint(1, 3)
    shape = [rng.randint(1, 4), *(rng.randint(6, (40, 24, 10)[rank - 1]) for _ in range(rank))]
    shapes, layers = {"input": (tuple(shape[1:]), shape[0])}, []
    for count in range(rng.randint(1, 7)):
        last = next(reversed(shapes))
        source = last if rng.random() < 0.75 else rng.choice(list(shapes))
        size, channels = shapes[source]
        if max(size) > (200, 60, 24)[rank - 1]:
            break
        layer = (f"n{count}", *_random_layer(rng, size, channels), [source])
        if source != last and rng.random() < 0.7:
            layer = (f"n{count}", "concat", {"crop": True}, [source, last])
            if shapes[source] == shapes[last]:
                layer = (f"n{count}", "add", {}, [source, last])
        layers.append(layer)
        try:
            made = convcalc.loads(as_spec(shape, layers)).layers[-1].shape
        except convcalc.SpecError:
            break
        shapes[layer[0]] = made.size, made.channels
    return shape, layers
