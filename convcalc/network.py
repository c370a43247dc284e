"""The graph of layers. Adding a layer works out its shape, counts and receptive field."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from convcalc.diagnostics import ERROR, NOWHERE, Diagnostic, Problem, Span
from convcalc.field import Extent, Field, joined
from convcalc.geometry import Window
from convcalc.layers import Operation, Outcome
from convcalc.layers.joins import Mismatch
from convcalc.limits import MAX_LAYERS, too_many_layers
from convcalc.quantities import DEFAULT_DTYPE, Expectation, bytes_of
from convcalc.shapes import Shape

_INPUT = Operation.of("identity")


class Context(NamedTuple):
    """What a layer inherits from the blocks around it."""

    trainable: bool = True
    ignored: frozenset[str] = frozenset()
    uses: tuple[tuple[str, Span], ...] = ()  # each enclosing block's path and use, innermost first

    @property
    def trail(self) -> tuple[str, ...]:
        return tuple(f"in {path}, used at line {span.line}" for path, span in self.uses)


TOP_LEVEL = Context()


class Layer:
    """One row of the table, or one of the network's inputs (which has no sources)."""

    __slots__ = (
        *("name", "operation", "sources", "like", "outcome", "field", "index", "span", "context"),
        *("shape", "weights", "biases", "buffers", "multiplies", "shares", "_extents"),
    )

    def __init__(
        self,
        name: str,
        operation: Operation,
        sources: tuple[Layer, ...],
        outcome: Outcome,
        field: Field | None,
        index: int,
    ) -> None:
        self.name = name
        self.operation = operation
        self.sources = sources
        self.outcome = outcome
        self.field = field
        self.index = index
        self.shape, _, self.weights, self.biases, self.multiplies, self.buffers, _ = outcome
        self.like: Layer | None = None
        self.shares: Layer | None = None
        self._extents: tuple[Extent, ...] = ()
        self.span = NOWHERE
        self.context = TOP_LEVEL

    def __repr__(self) -> str:
        return f"<Layer {self.name}: {self.type}, {self.shape}>"

    @property
    def type(self) -> str:
        return self.operation.kind.name if self.sources else "input"

    @property
    def params(self) -> int:
        return self.weights + self.biases

    @property
    def activations(self) -> int:
        return self.shape.values

    @property
    def extents(self) -> tuple[Extent, ...] | None:
        """The receptive field per axis, or None where a unit can see the whole input."""
        if self.field is None:
            return None
        if not self._extents:
            self._extents = tuple([x.extent(n) for x, n in zip(self.field.axes, self.shape.size)])
        return self._extents

    @property
    def windows(self) -> tuple[Window, ...]:
        """How its kernel or border meets each axis; empty if it has neither."""
        steps = self.outcome.reads[0] if len(self.sources) == 1 else None
        return tuple([step for step in steps or () if isinstance(step, Window)])

    @property
    def kernel_windows(self) -> tuple[Window, ...]:
        """Its `windows` if it slides a kernel of the user's choosing."""
        return self.windows if "kernel" in self.operation.given else ()

    @property
    def holds_weights(self) -> bool:
        """Whether it has parameters or buffers, be they its own or shared."""
        return bool(self.outcome.weights or self.outcome.biases or self.outcome.buffers)

    def fields_read(self) -> list[Field | None]:
        """For each input, the field that comes through it."""
        return _fields_read(self.sources, self.outcome)

    def share(self, original: Layer) -> None:
        mine, theirs = (
            (each.weight_shape, each.weights, each.biases, each.buffers)
            for each in (self.outcome, original.outcome)
        )
        if mine != theirs:
            one, other = (f"{list(shape)} with {n:,} biases" for shape, _, n, _ in (mine, theirs))
            cause = f"the weights of {self.name} are {one}, but those of {original.name} {other}"
            fix = "give both the same options and input channels, or remove `share`"
            raise Problem("bad-share", cause, fix, option="share")
        self.shares = original.shares or original
        self.weights = self.biases = self.buffers = 0


def _fields_read(sources: Sequence[Layer], outcome: Outcome) -> list[Field | None]:
    fields: list[Field | None] = []
    for source, steps in zip(sources, outcome.reads):
        field = None if steps is None else source.field
        fields.append(field.after(steps) if field and steps else field)
    return fields


class Totals(NamedTuple):
    weights: int
    biases: int
    params: int
    trainable: int
    buffers: int
    multiplies: int
    flops: int
    activations: int
    memory: int

    @classmethod
    def of(cls, layers: Iterable[Layer], dtype: str = DEFAULT_DTYPE) -> Totals:
        weights = biases = trainable = buffers = multiplies = activations = 0
        for layer in layers:
            weights += layer.weights
            biases += layer.biases
            buffers += layer.buffers
            multiplies += layer.multiplies
            activations += layer.shape.values
            if layer.context.trainable:
                trainable += layer.weights + layer.biases
        params = weights + biases
        counts = (weights, biases, params, trainable, buffers, multiplies, 2 * multiplies)
        return cls(*counts, activations, bytes_of(params, dtype))


class Memory(NamedTuple):
    """In bytes. The peak counts the inputs too, and the sum only the rows."""

    dtype: str
    batch: int
    params: int
    activations: int
    peak_activations: int


class Group(NamedTuple):
    """A use of a block, a repeat, or a skipped layer: the rows from `first` up to `end`."""

    label: str
    copies: int | None  # None unless it is a repeat
    first: int
    end: int
    output: Layer


class Part(NamedTuple):
    """A layer, a group or the whole network, as an expectation or `share` sees it."""

    layers: Sequence[Layer]
    output: Layer


class Network:
    def __init__(self, name: str = "", *, no_bias: bool = False) -> None:
        self.name = name
        self.description = ""
        self.no_bias = no_bias
        self.dtype = DEFAULT_DTYPE
        self.batch = 1
        self.inputs: list[Layer] = []
        self.layers: list[Layer] = []
        self.by_name: dict[str, Layer] = {}
        self.groups: dict[str, Group] = {}
        self.declared_outputs: list[Layer] = []
        self.expectations: list[Expectation] = []
        self.has_unchecked_answers = False  # the spec's own, which an override set aside
        self.errors: list[Diagnostic] = []  # why layers are missing
        self.findings: list[Diagnostic] = []  # failed expectations and warnings
        self.confirmed: list[str] = []  # expectations that hold, in words
        self.remarks: list[str] = []  # what a reader must know about these numbers

    @property
    def outputs(self) -> list[Layer]:
        return self.declared_outputs or self.layers[-1:] or self.inputs[:1]

    @property
    def failed(self) -> bool:
        return bool(self.errors) or any(each.severity == ERROR for each in self.findings)

    @property
    def totals(self) -> Totals:
        return Totals.of(self.layers, self.dtype)

    def add_input(self, name: str, shape: Shape) -> Layer:
        layer = Layer(name, _INPUT, (), Outcome(shape), Field.of_input(len(shape.size)), -1)
        self.inputs.append(layer)
        self.by_name[name] = layer
        return layer

    def add(
        self, name: str, operation: Operation, sources: tuple[Layer, ...], like: Layer | None = None
    ) -> Layer:
        """Append a layer, or raise the `Problem` that keeps it from being worked out."""
        if name in self.by_name:
            raise Problem("repeated-name", f"two layers are named {name}", "rename one of them")
        if len(self.layers) >= MAX_LAYERS:
            raise too_many_layers()
        try:
            outcome = operation.apply(
                tuple([each.shape for each in sources]), like.shape if like else None
            )
        except Mismatch as mismatch:
            one, other = (sources[place] for place in mismatch.places)
            mismatch.cause = (
                f"{one.name} gives {one.shape}, but {other.name} gives {other.shape}; "
                + _parting(one, other)
            )
            raise
        fields = _fields_read(sources, outcome)
        field = fields[0] if len(fields) == 1 else joined(fields, outcome.shape.size)
        layer = Layer(name, operation, sources, outcome, field, len(self.layers))
        layer.like = like
        if self.no_bias:
            layer.biases = 0
        self.layers.append(layer)
        self.by_name[name] = layer
        return layer

    def part(self, path: str) -> Part | None:
        """The rows under a path; under the empty path, all of them."""
        if not path:
            return Part(self.layers, self.outputs[0])
        if group := self.groups.get(path):
            return Part(self.layers[group.first : group.end], group.output)
        if layer := self.by_name.get(path):
            return Part([layer] if layer.sources else [], layer)
        inside = [layer for layer in self.layers if layer.name.startswith(path + ".")]
        return Part(inside, inside[-1]) if inside else None

    def paths(self) -> list[str]:
        """Those of the layers and of the blocks around them, the outermost first."""
        blocks = [path for path, group in self.groups.items() if group.end > group.first]
        return sorted([*(x.name for x in self.layers), *blocks], key=lambda path: path.count("."))

    def readers(self) -> dict[Layer, list[Layer]]:
        found: dict[Layer, list[Layer]] = {}
        for layer in self.layers:
            for source in layer.sources:
                found.setdefault(source, []).append(layer)
        return found

    def memory(self, totals: Totals) -> Memory:
        counts = (totals.activations, self._peak_activations())
        summed, peak = (bytes_of(count * self.batch, self.dtype) for count in counts)
        return Memory(self.dtype, self.batch, totals.memory, summed, peak)

    def _peak_activations(self) -> int:
        """The most values alive at once when the layers run in order."""
        last_reader = {source: layer for layer in self.layers for source in layer.sources}
        outputs = set(self.outputs)
        alive = peak = sum(each.shape.values for each in self.inputs)
        for layer in self.layers:
            alive += layer.shape.values
            if alive > peak:
                peak = alive
            for each in {layer, *layer.sources}:
                if last_reader.get(each, each) is layer and each not in outputs:
                    alive -= each.shape.values
        return peak


def ancestry(layers: Iterable[Layer]) -> set[Layer]:
    """These layers, and all that they are computed from or take their size from."""
    seen = set(layers)
    waiting = list(seen)
    while waiting:
        layer = waiting.pop()
        for source in (*layer.sources, layer.like) if layer.like else layer.sources:
            if source not in seen:
                seen.add(source)
                waiting.append(source)
    return seen


def _parting(one: Layer, other: Layer) -> str:
    common = ancestry([one]) & ancestry([other])
    if not common:
        return "they come from different inputs"
    return f"they parted at {max(common, key=lambda layer: layer.index).name}"
