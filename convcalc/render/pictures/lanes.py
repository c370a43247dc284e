"""A grid for the nodes: columns follow the flow, and lanes keep branches and skips apart.

The longest path takes lane 0 and branches the lanes below it. A connection that passes a column
takes that column's cell in some lane, so it can never meet a node or a label.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from heapq import heappop, heappush
from typing import NamedTuple

from convcalc.render.pictures.graph import Node

_MOST_SKIP_LANES = 12  # on each side; further skips are named in labels, which bounds the size
_LONGEST_TAIL = 24
_MOST_SEPARATE_INPUTS = 4
_BELOW_BRANCHES = 10**9

Edge = tuple[Node, Node]


class Hop(NamedTuple):
    """A connection from one column to the next, between these lanes."""

    start: int
    end: int
    is_skip: bool = False


class Grid:
    def __init__(self, nodes: list[Node]) -> None:
        self._readers: dict[Node, list[Node]] = {node: [] for node in nodes}
        self._column: dict[Node, int] = {}
        self._lane: dict[Node, int] = {}
        self._assign_columns(nodes)
        count = max(self._column.values()) + 1
        self.columns: list[dict[int, Node]] = [{} for _ in range(count)]
        self.hops: list[set[Hop]] = [set() for _ in range(count - 1)]

        edges = [(source, node) for node in nodes for source in node.sources]
        long = [edge for edge in edges if self._length(edge) > 1]
        self._long_from = Counter(source for source, _ in long)
        self._long_to = Counter(target for _, target in long)
        strands = self._strands(nodes)
        branch_ends = {strand[-1] for strand in strands[1:]}
        tails = {
            edge[0]: edge[1] for edge in long if edge[0] in branch_ends and self._is_tail(edge)
        }
        self._assign_lanes(strands, tails)
        for edge in edges:
            if self._length(edge) == 1 or edge[0] in tails:
                self._connect([edge], self._lane[edge[0]], is_skip=False)
        self._route_skips([edge for edge in long if edge[0] not in tails])

    def _assign_columns(self, nodes: list[Node]) -> None:
        column = self._column
        for node in nodes:
            column[node] = max([column[source] + 1 for source in node.sources], default=0)
            for source in node.sources:
                self._readers[source].append(node)
        for node in nodes:
            if not node.sources:  # an input stands where it is first needed
                column[node] = min([column[each] - 1 for each in self._readers[node]], default=0)

    def _length(self, edge: Edge) -> int:
        return self._column[edge[1]] - self._column[edge[0]]

    def _is_gathered(self, edge: Edge) -> bool:
        """Whether it is one of many into one node, which then share a lane."""
        return self._long_to[edge[1]] > max(_MOST_SEPARATE_INPUTS, self._long_from[edge[0]])

    def _is_tail(self, edge: Edge) -> bool:
        """Whether the last node of a branch can reach its join along its own lane."""
        is_alone = self._long_from[edge[0]] == 1 and not self._is_gathered(edge)
        return is_alone and self._length(edge) <= _LONGEST_TAIL

    def _strands(self, nodes: list[Node]) -> list[list[Node]]:
        """Chains of nodes in neighbouring columns, the longest path first."""
        column = self._column
        ahead: dict[Node, int] = {}
        for node in reversed(nodes):
            ahead[node] = max([ahead[each] + 1 for each in self._readers[node]], default=0)
        strands, taken = [], set()
        for head in sorted(nodes, key=lambda node: (-column[node] - ahead[node], column[node])):
            strand, options = [], [head] * (head not in taken)
            while options:
                node = max(options, key=ahead.__getitem__)
                strand.append(node)
                taken.add(node)
                options = [
                    reader
                    for reader in self._readers[node]
                    if reader not in taken and column[reader] == column[node] + 1
                ]
            if strand:
                strands.append(strand)
        return strands

    def _assign_lanes(self, strands: list[list[Node]], tails: dict[Node, Node]) -> None:
        self._settle(strands[0], 0)
        busy: list[tuple[int, int]] = []  # the last column in use, and the lane
        free: list[int] = []
        for strand in sorted(strands[1:], key=lambda each: (self._column[each[0]], -len(each))):
            while busy and busy[0][0] < self._column[strand[0]]:
                heappush(free, heappop(busy)[1])
            lane = heappop(free) if free else len(busy) + 1
            last = strand[-1]
            # One column more, so that what leaves a lane never touches what enters it next.
            end = self._column[tails[last]] if last in tails else self._column[last] + 1
            heappush(busy, (end, lane))
            self._settle(strand, lane)

    def _settle(self, strand: list[Node], lane: int) -> None:
        for node in strand:
            self._lane[node] = lane
            self.columns[self._column[node]][lane] = node

    def _reach(self, bundle: list[Edge]) -> range:
        """The columns that edges with one source, or one target, pass."""
        first = min(self._column[source] for source, _ in bundle)
        return range(first + 1, max(self._column[target] for _, target in bundle))

    def _connect(self, bundle: list[Edge], lane: int, is_skip: bool) -> None:
        passed = self._reach(bundle)
        for source, target in bundle:
            if passed:
                self.hops[self._column[source]].add(Hop(self._lane[source], lane, is_skip))
            self.hops[self._column[target] - 1].add(Hop(lane, self._lane[target], is_skip))
        for column in passed[:-1]:
            self.hops[column].add(Hop(lane, lane, is_skip))

    def _route_skips(self, edges: list[Edge]) -> None:
        bundles: dict[tuple[Node, bool], list[Edge]] = defaultdict(list)
        for edge in edges:
            is_gathered = self._is_gathered(edge)
            bundles[edge[is_gathered], is_gathered].append(edge)
        above = range(-1, -1 - _MOST_SKIP_LANES, -1)
        below = range(_BELOW_BRANCHES, _BELOW_BRANCHES + _MOST_SKIP_LANES)
        used: dict[int, bytearray] = defaultdict(lambda: bytearray(len(self.columns)))
        # Short skips go first, so that longer ones arch over them.
        for bundle in sorted(bundles.values(), key=lambda each: len(self._reach(each))):
            passed = self._reach(bundle)
            first, end = passed.start, passed.stop + 1
            on_branches = sum(self._lane[source] > 0 for source, _ in bundle)
            side = below if 2 * on_branches > len(bundle) else above
            lane = next((lane for lane in side if used[lane].find(1, first, end) < 0), None)
            if lane is None:
                for source, target in bundle:
                    target.undrawn_sources.append(source.name)
            else:
                used[lane][first:end] = b"\1" * (end - first)
                self._connect(bundle, lane, is_skip=True)
