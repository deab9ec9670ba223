"""When a raise or a false type is no fault of the checker, because it has spoken.

It speaks once, where a shape was lost or where an unknown one was declared. So its word on one
line covers the lines whose values derive from that one, as far as the first value whose revealed
type is exact: the run has compared that with the truth, and from there on nothing is lost.
"""

import functools
import re

from shapely_ad._shapes.rules import RULES

from .derivation import Derivation

_VAGUE = re.compile(r"\b(Any|int|Float|Integer|DType)\b|\|")
_OP = re.compile(
    rf"({'|'.join(re.escape(rule.label) for rule in RULES.values())})( of .*?)?: left to run time"
)
_DECLARATION = re.compile(r" +v\d+: ")
# What an op lists and does not check: see Branches and Limits in docs/types.md.
_UNGUARDED = re.compile(
    "list must not be empty|there must be a term|one branch fits only for some sizes"
    "|must start at 0|without a name"
)


class Excuses:
    def __init__(self, program, verdict):
        self._program, self._verdict = program, verdict

    def cover_raise(self, lines):
        """`lines` are those on the stack."""
        spoken = self._verdict.errors.keys() | self._verdict.unchecked.keys()
        return bool(spoken & set(lines) or spoken & self._sources(lines))

    def follow_error(self, lines):
        return bool(self._verdict.errors.keys() & self._sources(lines))

    def follow_open_claim(self, lines):
        """Whether a listing comes before them that nothing checks when the program runs."""
        return any(
            self._is_claim(number, listing)
            for number in self._sources(lines)
            for listing in self._verdict.unchecked.get(number, ())
        )

    def _is_claim(self, number, listing):
        # Where an op's result is declared at once, its listing stands for the declaration's too.
        declares = _DECLARATION.match(self._program.lines[number])
        return bool(declares) or not _OP.match(listing) or bool(_UNGUARDED.search(listing))

    @functools.cached_property
    def _derivation(self):
        return Derivation(self._program.lines)

    def _sources(self, lines):
        # The value that is being revealed is the one in doubt, whatever its type.
        texts = (self._program.lines[number].strip() for number in lines)
        doubted = {text[len("reveal_type(") : -1] for text in texts if text.startswith("reveal_")}
        return self._derivation.sources(
            lines, lambda number, name: name not in doubted and self._is_exact(number, name)
        )

    def _is_exact(self, binding, name):
        for number in range(binding + 1, len(self._program.lines)):
            text = self._program.lines[number].strip()
            if text == f"reveal_type({name})":
                revealed = self._verdict.revealed.get(number, "")
                return revealed.startswith(("Tensor[", "CSR[")) and not _VAGUE.search(revealed)
            if not text.startswith("reveal_type("):
                break
        return False
