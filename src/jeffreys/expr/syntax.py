"""Turn typed text into a tree. Each user of the tree gives it a meaning by walking it."""

import re
import reprlib
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jeffreys.errors import InputError
from jeffreys.results.display import printable

DEEPEST = 50
"""Far beyond any formula that a person types, and well within Python's limit on recursion."""

Grammar = tuple[tuple[str, ...], ...]
"""The operators that join two values, in levels from the loosest to the tightest. Signs and powers bind tighter."""

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
ARITHMETIC: Grammar = (COMPARISONS, ("+", "-"), ("*", "/"))
TERMS: Grammar = (("~",), ("+", "-"), ("*", "/", "%in%"), (":",))
"""Model formulas, as R writes them. The arguments of a call are arithmetic there too."""

_TOKEN = re.compile(
    r"`(?P<name>[^`]+)`|(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w.]))"
    r"|(?P<word>[\w.]+)|(?P<symbol>\*\*|[<>=!]=|%in%|\S)"
)
_SLIPS = {
    "!": "a factorial is written factorial(x)",
    "|": "in arithmetic, an absolute value is written abs(x)",
    "=": "equality is written ==",
    "`": "this quote is never closed",
    ")": "this bracket was never opened",
}


@dataclass(frozen=True)
class Node:
    """A number, a name, a call of a function or a sign, or a chain of operands joined at one level of a grammar.

    A long sum is one chain, so that it costs no depth. A power is a chain of two, joined by "**" however it was typed.
    """

    kind: Literal["number", "name", "call", "chain"]
    word: str = ""
    """The number as it was typed, the name without backticks, or the function."""
    operands: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()
    start: int = field(default=0, compare=False)
    end: int = field(default=0, compare=False)

    def walk(self) -> list["Node"]:
        """This node and all below it, in the order in which they were typed."""
        return [self, *(node for operand in self.operands for node in operand.walk())]


class _Token(NamedTuple):
    kind: str
    word: str
    start: int
    end: int


class Expression:
    """Text with its tree. `role` says what the text is, for messages: "The density"."""

    def __init__(self, text: object, role: str, longest: int, grammar: Grammar = ARITHMETIC) -> None:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"{role} must be text in quotes, not {reprlib.repr(text)}.")
        if len(text) > longest:
            raise InputError(f"{role} has {len(text):,} characters, and the limit is {longest:,}. Simplify it.")
        self.text, self.role = text.strip(), role
        found = ((match.lastgroup or "", match) for match in _TOKEN.finditer(self.text))
        tokens = [_Token(kind, match[kind], *match.span()) for kind, match in found]
        self._ahead = [_Token("end", "", len(self.text), len(self.text)), *reversed(tokens)]
        self.tree = self._chain(grammar, 0, 0)
        if self._ahead[-1].kind != "end":
            raise self._unexpected()

    def spelling(self, node: Node) -> str:
        """The text of one node, without backticks."""
        return " ".join(self.text[node.start : node.end].replace("`", "").split())

    def error(self, problem: str, at: int) -> InputError:
        """An error that points at one character."""
        before, after = printable(self.text[max(0, at - 40) : at]), printable(self.text[at : at + 35])
        pointer = f"    {before}{after}\n    {' ' * len(before)}^"
        return InputError(f"{self.role} cannot be read at character {at + 1}: {problem}.\n{pointer}")

    def _take(self, *symbols: str) -> _Token | None:
        """The next token, if it is one of these symbols."""
        token = self._ahead[-1]
        return self._ahead.pop() if token.kind == "symbol" and token.word in symbols else None

    def _chain(self, grammar: Grammar, level: int, depth: int) -> Node:
        if level == len(grammar):
            return self._signed(grammar, depth)
        start, operands, operators = self._ahead[-1].start, [self._chain(grammar, level + 1, depth)], []
        while token := self._take(*grammar[level]):
            operators.append(token.word)
            operands.append(self._chain(grammar, level + 1, depth))
        if not operators:
            return operands[0]
        return Node("chain", "", tuple(operands), tuple(operators), start, self._end())

    def _signed(self, grammar: Grammar, depth: int) -> Node:
        """A power binds tighter than the sign before it, so that -x**2 is -(x**2)."""
        start = self._ahead[-1].start
        if depth > DEEPEST:
            raise self.error(f"it is more than {DEEPEST} levels deep", start)
        if sign := self._take("-", "+"):
            return Node("call", sign.word, (self._signed(grammar, depth + 1),), (), start, self._end())
        base = self._value(grammar, depth)
        if not self._take("**", "^"):
            return base
        return Node("chain", "", (base, self._signed(grammar, depth + 1)), ("**",), start, self._end())

    def _value(self, grammar: Grammar, depth: int) -> Node:
        if bracket := self._take("("):
            inner = self._chain(grammar, 0, depth + 1)
            self._close(bracket)
            return inner
        if self._ahead[-1].kind in ("symbol", "end"):
            raise self._unexpected()
        kind, word, start, end = self._ahead.pop()
        if kind != "word" or not (bracket := self._take("(")):
            return Node("number" if kind == "number" else "name", word, start=start, end=end)
        arguments = [self._chain(ARITHMETIC, 0, depth + 1)]
        while self._take(","):
            arguments.append(self._chain(ARITHMETIC, 0, depth + 1))
        self._close(bracket)
        return Node("call", word, tuple(arguments), (), start, self._end())

    def _close(self, bracket: _Token) -> None:
        if self._ahead[-1].kind == "end":
            raise self.error("this bracket is never closed", bracket.start)
        if not self._take(")"):
            raise self._unexpected()

    def _end(self) -> int:
        """Where the part that was just read ends, but for spaces."""
        return self._ahead[-1].start

    def _unexpected(self) -> InputError:
        kind, word, start, _ = self._ahead[-1]
        if kind == "end":
            return self.error("a value is missing at the end", start)
        if kind != "symbol" or word == "(":
            return self.error("an operator is missing; a product needs *, as in 2*x", start)
        advice = f"; {_SLIPS[word]}" if word in _SLIPS else ". Put an unusual name in backticks"
        return self.error(f"{word!r} is not allowed here{advice}", start)
