"""Message passing on Zachary's karate club, a real social network that NetworkX ships.

The club split in two. Told only the sides of its two leaders, the network predicts everyone else's.
"""

import argparse
import math
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

import networkx
from placement import HOST, Place, parse_with_place
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F32, Index, Tensor, nn


class Node(sa.Axis): ...


class Edge(sa.Axis): ...


class Side(sa.Axis): ...


D = TypeVar("D", bound=int)
N = TypeVar("N", bound=int)

SIDES: Final = Side(2)


@dataclass(frozen=True)
class Graph:
    """Directed edges. Their types say that each has two ends, and that each end is a node."""

    nodes: Node
    senders: Tensor[Index[Node], Edge]
    receivers: Tensor[Index[Node], Edge]

    def softmax_by_receiver(self, scores: Tensor[F32, Edge]) -> Tensor[F32, Edge]:
        """Weights that add up to 1 over the edges into each node."""
        peaks = sa.full((self.nodes,), -math.inf).index_max(self.receivers, scores)
        weights = (scores - peaks[self.receivers]).exp()
        totals = sa.zeros((self.nodes,)).index_add(self.receivers, weights)
        return weights / totals[self.receivers]


class GraphAttention(nn.Module, Generic[D]):
    """Each node takes a weighted mean of its neighbours' messages."""

    def __init__(self, width: D, key: sa.random.Key) -> None:
        message_key, score_key = sa.random.split(key)
        self.message = nn.Linear(width, width, key=message_key)
        self.score = nn.Linear(2 * width, 1, key=score_key)

    def __call__(self, x: Tensor[F32, Node, D], graph: Graph) -> Tensor[F32, Node, D]:
        sent, received = x[graph.senders], x[graph.receivers]  # (Edge, D)
        scores = self.score(sa.concat((sent, received), axis=1)).squeeze(1).tanh()
        messages = graph.softmax_by_receiver(scores)[:, None] * self.message(sent)
        return sa.zeros_like(x).index_add(graph.receivers, messages).tanh()


class GraphNet(nn.Module, Generic[D]):
    def __init__(self, nodes: Node, width: D, depth: int, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 3)
        self.embeddings = 0.01 * sa.random.normal(keys[0], (nodes, width))
        self.layers = [GraphAttention(width, part) for part in sa.random.split(keys[1], depth)]
        self.output = nn.Linear(width, SIDES, key=keys[2])

    def __call__(self, graph: Graph) -> Tensor[F32, Node, Side]:
        x = self.embeddings
        for layer in self.layers:
            x = layer(x, graph)
        return self.output(x)


def loss(
    model: GraphNet[D], graph: Graph, known: Tensor[Index[Node], N], sides: Tensor[Index[Side], N]
) -> Tensor[F32]:
    return nn.cross_entropy(model(graph)[known], sides)


def train(
    graph: Graph, known: Tensor[Index[Node], N], sides: Tensor[Index[Side], N], steps: int
) -> GraphNet[16]:
    model = GraphNet(graph.nodes, width=16, depth=2, key=sa.random.key(0))
    optimizer = sa.optim.Adam(0.01)
    state = optimizer.init(model)
    for _ in trange(steps, desc="training"):
        model, state = optimizer.step(model, sa.grad(loss)(model, graph, known, sides), state)
    return model


def load_club() -> tuple[Graph, Tensor[Index[Side], Node]]:
    """The friendships in both directions, with a loop at each member, and each member's side."""
    club = networkx.karate_club_graph()
    nodes = Node(len(club))
    pairs: list[tuple[int, int]] = [*club.to_directed().edges, *zip(club, club, strict=True)]
    senders, receivers = sa.indices(pairs, into=nodes).realize(Edge, 2).T
    sides = [int(side == "Officer") for _, side in club.nodes(data="club")]
    return Graph(nodes, senders, receivers), sa.indices(sides, into=SIDES).realize(nodes)


def run(steps: int, place: Place = HOST) -> None:
    graph, sides = place(load_club())
    leaders = sa.indices([0, 33], into=graph.nodes)
    model = train(graph, leaders, sides[leaders], steps)
    correct = (model(graph).argmax(Side) == sides).index_exclude(leaders)
    print(f"predicted the side of {correct.sum().item()} of the other {len(correct)} members")


if __name__ == "__main__":
    _, chosen = parse_with_place(argparse.ArgumentParser(description=__doc__))
    run(steps=100, place=chosen)
