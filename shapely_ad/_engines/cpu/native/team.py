"""How threads share a task's steps, with no Python between them.

A caller that finds the team free opens a seat for each helper that it wants, and starts work. Each
member takes the parts of its own stretch first, so that consecutive kernels find their data in the
same core's cache, and then helps the others. So no one waits for a helper that comes late.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

from shapely_ad._engines.cpu.kernels.memory import CACHE_LINE
from shapely_ad._engines.cpu.native.llvm import ir
from shapely_ad._engines.cpu.native.memory import Pointer, call_task, pointer_to, subroutine, words
from shapely_ad._engines.cpu.native.terms import (
    BOOL,
    INT64,
    Term,
    Variable,
    counting,
    repeating,
    when,
)

T = TypeVar("T")
_LINE = CACHE_LINE // INT64.itemsize
# A helper gives way to other threads this often, about a millisecond's worth, and then sleeps.
_PATIENCE = 4096
# The caller waits for the last part this many turns before it gives way, which may cost its slice.
_BRIEF_WAIT = 1 << 17
# As NumPy's C API lays an array out, the address of its elements follows the object's header.
_DATA_FIELD = object.__basicsize__


class State(IntEnum):
    """The words that the team shares."""

    # The address of the system's call by which a thread gives way to others.
    GIVE_WAY = 0
    # It grows when Python has other work for the helpers.
    RECALLS = 1
    SEATS = 2
    JOB = 3
    COUNTERS = 4
    IS_TAKEN = _LINE
    FINISHED = 2 * _LINE
    RETIRED = 3 * _LINE


class Job(NamedTuple, Generic[T]):
    """What `Share` takes. The `id` of each array follows.

    The task's own frame has a range of steps, then the addresses of the numbers, of each array's
    elements, and of the member's scratch.
    """

    task: T
    numbers: T
    array_count: T
    scratch_bytes: T
    start: T
    stop: T
    members: T
    parts_each: T
    scratch: T
    state: T


def _job(frame: Pointer) -> Job[Term]:
    return Job(*words(frame, len(Job._fields)))


def _read(word: Pointer) -> Term:
    return Term(word.builder, word.builder.load_atomic(word.address, "acquire", 8), INT64)


def _update(word: Pointer, how: str, value: Term | int) -> Term:
    """Gives what the word held before."""
    given = value.value if isinstance(value, Term) else ir.IntType(64)(value)
    return Term(word.builder, word.builder.atomic_rmw(how, word.address, given, "acq_rel"), INT64)


def _swap(word: Pointer, old: Term, new: Term) -> Term:
    pair = word.builder.cmpxchg(word.address, old.value, new.value, "acq_rel", "acquire")
    return Term(word.builder, word.builder.extract_value(pair, 1), BOOL)


def _give_way(state: Pointer) -> None:
    builder, kind = state.builder, ir.FunctionType(ir.IntType(32), [])
    builder.call(builder.inttoptr(state.at(State.GIVE_WAY).item().value, kind.as_pointer()), [])


def _room(count: Term) -> Pointer:
    return Pointer(count.builder, count.builder.alloca(ir.IntType(64), count.value), INT64)


@subroutine
def _work(given: Pointer, counters: Pointer, member: Term) -> None:
    job = _job(given)
    frame = _room(job.array_count + 4)
    frame.at(2).set_item(job.numbers)
    with counting(0, job.array_count) as n:
        array = given.at(n + len(Job._fields)).item()
        frame.at(n + 3).set_item(pointer_to(array + _DATA_FIELD, INT64).item())
    frame.at(job.array_count + 3).set_item(job.scratch + member * job.scratch_bytes)
    with counting(member, member + job.members) as turn:
        owner = turn % job.members
        claimed = Variable(member)

        def claim() -> Term:
            claimed.set(_update(counters.at(owner * _LINE), "add", 1))
            return claimed.get() < job.parts_each

        with repeating(given.builder, claim):
            part, parts = owner * job.parts_each + claimed.get(), job.members * job.parts_each
            start, stop = (job.start + (job.stop - job.start) * n / parts for n in (part, part + 1))
            with when(start < stop):
                frame.set_item(start)
                frame.at(1).set_item(stop)
                call_task(job.task, frame)


@dataclass(frozen=True)
class Share:
    """Runs a `Job`. If another caller has the team, this one works alone."""

    def emit(self, frame: Pointer) -> None:
        job = _job(frame)
        state, zero = pointer_to(job.state, INT64), job.members.like(0)
        counters = _room(job.members * _LINE)
        with counting(0, job.members) as member:
            counters.at(member * _LINE).set_item(zero)
        leads = Variable(zero > 0)
        with when(job.members > 1):
            leads.set(_swap(state.at(State.IS_TAKEN), zero, zero + 1))
        with when(leads.get()):
            state.at(State.JOB).set_item(frame.as_word())
            state.at(State.COUNTERS).set_item(counters.as_word())
            state.at(State.FINISHED).set_item(zero)
            _update(state.at(State.SEATS), "xchg", job.members - 1)
        _work(frame, counters, zero)
        with when(leads.get()):
            helpers = job.members - 1 - _update(state.at(State.SEATS), "xchg", 0)
            turns = Variable(zero)
            with repeating(frame.builder, lambda: _read(state.at(State.FINISHED)) < helpers):
                turns.set(turns.get() + 1)
                with when(turns.get() > _BRIEF_WAIT):
                    _give_way(state)
            _update(state.at(State.IS_TAKEN), "xchg", 0)


@dataclass(frozen=True)
class Serve:
    """A helper's life until it sleeps. Its frame has the state, and the recalls so far."""

    def emit(self, frame: Pointer) -> None:
        address, recalls = words(frame, 2)
        state, idle = pointer_to(address, INT64), Variable(recalls.like(0))

        def is_wanted() -> Term:
            return (idle.get() < _PATIENCE) & _read(state.at(State.RECALLS)).equals(recalls)

        with repeating(frame.builder, is_wanted):
            seat = _read(state.at(State.SEATS))
            with when(seat.equals(0)):
                idle.set(idle.get() + 1)
                _give_way(state)
            with when(seat > 0), when(_swap(state.at(State.SEATS), seat, seat - 1)):
                job, counters = (state.at(at).item() for at in (State.JOB, State.COUNTERS))
                _work(pointer_to(job, INT64), pointer_to(counters, INT64), seat)
                _update(state.at(State.FINISHED), "add", 1)
                idle.set(seat.like(0))
        _update(state.at(State.RETIRED), "add", 1)
