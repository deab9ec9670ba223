"""`trace` and `Graph`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from shapely_ad._files.container import FilePath
from shapely_ad._graphs.diagram import as_dot, diagram
from shapely_ad._graphs.drawing import as_svg
from shapely_ad._graphs.interface import Interface
from shapely_ad._graphs.printing import as_text
from shapely_ad._graphs.reading import read_graph
from shapely_ad._graphs.writing import write_graph
from shapely_ad._ir.errors import OutOfRange
from shapely_ad._ir.placement import IS_PORTABLE, setting
from shapely_ad._ir.recording import Recorder
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.signatures import refuse_unhashable
from shapely_ad._transforms.tracing import Trace, record
from shapely_ad._transforms.trees import densified
from shapely_ad._transforms.trees.snapshots import snapshots
from shapely_ad._transforms.trees.walking import with_data

F = TypeVar("F", bound=Callable[..., Any], default=Callable[..., Any])


class Graph(Generic[F]):
    """A function as a list of primitives, for arguments of fixed dtypes and shapes.

    Make one with `sa.trace` or `Graph.load`. Call it as the function, or print it.
    """

    def __init__(self, interface: Interface, trace: Trace) -> None:
        self._interface = interface
        self._trace = trace

    if TYPE_CHECKING:
        __call__: F
    else:

        def __call__(self, /, *args, **kwargs):
            return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors = self._interface.tensors(args, kwargs)
        try:
            return self._trace.run([x._data for x in tensors])
        except OutOfRange as error:
            raise IndexError(f"graph {self._interface.name}: {error}") from None

    def __repr__(self) -> str:
        return as_text(self._interface, self._trace)

    def _repr_svg_(self) -> str | None:
        return as_svg(diagram(self._interface, self._trace))

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language."""
        return as_dot(self._interface.name, diagram(self._interface, self._trace))

    def save(self, path: FilePath) -> None:
        """Write the graph and its constants to a file, which is replaced in one step."""
        write_graph(path, self._interface, self._trace)

    @staticmethod
    def load(path: FilePath) -> Graph[Callable[..., Any]]:
        """Read a saved graph. Every step is checked, and no code in the file is run.

        The file names no classes, so modules and dataclasses in the result come back as dicts.
        """
        return Graph(*read_graph(path))


def trace(f: F, /, *args: Any) -> Graph[F]:
    """What `f` does to arguments with the dtypes and shapes of `args`, simplified as by `jit`."""
    need_function("trace", f)
    refuse_unhashable("trace", args, {})
    name = getattr(f, "__name__", type(f).__name__)
    # A graph takes and gives dense tensors, as its file has no other kind.
    args = densified(args)
    with setting(IS_PORTABLE, True):
        recorded = record(Recorder("trace"), lambda *given: densified(f(*given)), args, {})
    arguments = dict(zip(_parameter_names(f, len(args)), args, strict=True))
    slots = with_data(arguments, recorded.program.inputs)
    return Graph(Interface(name, slots, states=snapshots(arguments)), recorded)


def _parameter_names(f: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):  # Some built-in callables have no signature.
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][:count]
    return names + [f"args[{number}]" for number in range(len(names), count)]
