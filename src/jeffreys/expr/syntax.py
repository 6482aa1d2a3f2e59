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
LOGIC: Grammar = (("or", "|"), ("and", "&"), ("not",), (*COMPARISONS, "in", "not in"), *ARITHMETIC[1:])
"""Conditions and computed columns. Only this grammar has text in quotes, lists, and words as operators."""

_TOKEN = re.compile(
    r"`(?P<name>[^`]+)`|(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w.]))"
    r"|(?P<word>[\w.]+)|(?P<symbol>\*\*|[<>=!]=|%in%|\S)"
)
_LOGIC_TOKEN = re.compile(
    r"""(?P<keyword>(?i:and|or|not\s+in|not|in)(?![\w.]))|(?P<text>'[^']*'|"[^"]*")|""" + _TOKEN.pattern
)
_SLIPS = {
    "!": "a factorial is written factorial(x)",
    "|": "in arithmetic, an absolute value is written abs(x)",
    "=": "equality is written ==",
    "`": "this quote is never closed",
    ")": "this bracket was never opened",
}
_LOGIC_SLIPS = _SLIPS | {
    **dict.fromkeys("!~", "the opposite of a condition is written with not"),
    **dict.fromkeys("&|", "conditions are joined by one and, or one or"),
    **dict.fromkeys("'\"", "this quote is never closed"),
}


@dataclass(frozen=True)
class Node:
    """A number, a name, a call of a function or a sign, or a chain of operands joined at one level of a grammar.

    A long sum is one chain, so that it costs no depth. A power is a chain of two, joined by "**" however it was typed.
    """

    kind: Literal["number", "name", "call", "chain", "text", "list"]
    word: str = ""
    """The number as it was typed, the name without backticks, the text without quotes, or the function."""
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


def _token(match: re.Match[str]) -> _Token:
    kind = match.lastgroup or ""
    if kind == "keyword":
        return _Token("symbol", " ".join(match[kind].lower().split()), *match.span())
    return _Token(kind, match[kind][1:-1] if kind == "text" else match[kind], *match.span())


class Expression:
    """Text with its tree. `role` says what the text is, for messages: "The density"."""

    def __init__(self, text: object, role: str, longest: int, grammar: Grammar = ARITHMETIC) -> None:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"{role} must be text in quotes, not {reprlib.repr(text)}.")
        if len(text) > longest:
            raise InputError(f"{role} has {len(text):,} characters, and the limit is {longest:,}. Simplify it.")
        self.text, self.role = text.strip(), role
        self._is_logic = grammar is LOGIC
        tokens = list(map(_token, (_LOGIC_TOKEN if self._is_logic else _TOKEN).finditer(self.text)))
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
        start = self._ahead[-1].start
        if grammar[level] == ("not",):
            if depth > DEEPEST or not self._take("not"):
                return self._chain(grammar, level + 1, depth)
            return Node("call", "not", (self._chain(grammar, level, depth + 1),), (), start, self._end())
        operands, operators = [self._chain(grammar, level + 1, depth)], []
        while token := self._take(*grammar[level]):
            operators.append(token.word)
            is_list = token.word in ("in", "not in")
            operands.append(self._list(depth) if is_list else self._chain(grammar, level + 1, depth))
        if not operators:
            return operands[0]
        return Node("chain", "", tuple(operands), tuple(operators), start, self._end())

    def _list(self, depth: int) -> Node:
        if not (bracket := self._take("(", "[")):
            raise self.error("in needs a list, such as (1, 2) or ('a', 'b')", self._end())
        return Node("list", "", self._items(bracket, depth), (), bracket.start, self._end())

    def _items(self, bracket: _Token, depth: int) -> tuple[Node, ...]:
        """Values between commas, up to the closing bracket."""
        grammar = LOGIC if self._is_logic else ARITHMETIC
        items = [self._chain(grammar, 0, depth + 1)]
        while self._take(","):
            items.append(self._chain(grammar, 0, depth + 1))
        self._close(bracket)
        return tuple(items)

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
            if kind == "text":
                return Node("text", word, start=start, end=end)
            if self._is_logic and kind == "word" and word.lower() in ("true", "false"):
                kind, word = "number", str(int(word.lower() == "true"))
            return Node("number" if kind == "number" else "name", word, start=start, end=end)
        return Node("call", word, self._items(bracket, depth), (), start, self._end())

    def _close(self, bracket: _Token) -> None:
        if self._ahead[-1].kind == "end":
            raise self.error("this bracket is never closed", bracket.start)
        if not self._take("]" if bracket.word == "[" else ")"):
            raise self._unexpected()

    def _end(self) -> int:
        """Where the part that was just read ends, but for spaces."""
        return self._ahead[-1].start

    def _unexpected(self) -> InputError:
        kind, word, start, _ = self._ahead[-1]
        if kind == "end":
            return self.error("a value is missing at the end", start)
        if self._is_logic and word.lower() == "is":
            return self.error("a missing value is found with missing(x), and equality is written ==", start)
        if kind != "symbol" or word == "(":
            example = "a name with spaces needs backticks" if self._is_logic else "a product needs *, as in 2*x"
            return self.error(f"an operator is missing; {example}", start)
        slips = _LOGIC_SLIPS if self._is_logic else _SLIPS
        advice = f"; {slips[word]}" if word in slips else ". Put an unusual name in backticks"
        return self.error(f"{word!r} is not allowed here{advice}", start)
