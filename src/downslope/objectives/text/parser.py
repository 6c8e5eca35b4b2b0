"""The grammar of formulas, as people type them. Where two readings are common, it asks."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce

from downslope.objectives.text.graph import Graph
from downslope.objectives.text.operations import CONSTANTS, FUNCTION_NAMES, SHORTHANDS, SIGNATURES
from downslope.objectives.text.tokens import FormulaError, Token, tokens

MAX_DEPTH = 100
MAX_VARIABLES = 1000

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERAND_STARTS = {"number", "name", "quoted", "√", *_CLOSERS}


@dataclass(frozen=True)
class Scope:
    """The names that a formula may use."""

    known: tuple[str, ...] = ()
    remedy: str | None = None  # what to say of any other name; None: it is a new variable


class Parser:
    """Recursive descent, adding nodes to a graph. Each rule gives the node of what it read."""

    def __init__(
        self, text: str, graph: Graph, scope: Scope, bound: Mapping[str, int] | None = None
    ) -> None:
        """`bound` is for our own texts: names that stand for nodes which the graph already has."""
        self.text, self.graph, self.scope = text, graph, scope
        self.tokens, self.place, self.depth, self.in_bars = tokens(text), 0, 0, False
        self.is_ours, self.variables = bound is not None, dict(bound or {})
        self.known = {*scope.known, *self.variables}
        self.subject: str | None = None

    def formula(self) -> int:
        if not self.is_ours:
            self._skip_subject()
            self._separate_letters()
        node = self._sum()
        if self._next.kind != "end":
            raise self._unexpected(self._next)
        if self.subject in self.variables:
            problem = f"{self.subject!r} is on both sides. Give an expression, not an equation."
            raise self._mistake(problem, self.tokens[0])
        return node

    def _skip_subject(self) -> None:
        """Pass over an opening `y =` or `f(x, y) =`."""
        kinds, first = [token.kind for token in self.tokens], self.tokens[0]
        if "=" not in kinds:
            return
        left = kinds[: kinds.index("=")]
        is_call = left[1:2] + left[-1:] == ["(", ")"] and set(left[2:-1]) <= {"name", ","}
        is_ours = first.text.lower() in FUNCTION_NAMES
        if first.kind in ("name", "quoted") and (len(left) == 1 or (is_call and not is_ours)):
            self.subject, self.place = None if is_call else first.text, len(left) + 1

    def _separate_letters(self) -> None:
        """Read `xy` as x times y, where those are variables and `xy` is not."""
        rest = self.tokens[self.place :]
        if self.scope.remedy is None:
            alone = {token.text for token in rest if token.kind == "name" and len(token.text) == 1}
            self.known |= alone - CONSTANTS.keys()
        letters, separated = self.known | {"π"}, list[Token]()
        for token in rest:
            word = token.text
            is_taken = word in self.known or word.lower() in FUNCTION_NAMES or word in CONSTANTS
            if token.kind == "name" and not is_taken and len(letters & set(word)) == len(word):
                separated += [Token("name", c, i, i + 1) for i, c in enumerate(word, token.begin)]
            else:
                separated.append(token)
        self.tokens = (*self.tokens[: self.place], *separated)

    def _sum(self) -> int:
        node = self._product()
        while sign := self._take("+", "-"):
            node = self._apply(sign, sign.kind, node, self._product())
        return node

    def _product(self) -> int:
        node = self._signed()
        while True:
            sign = self._take("*", "/")
            if not sign and not self._at_operand():
                return node
            if not sign:
                self._require_plain_product()
            operation = "/" if sign and sign.kind == "/" else "times" if self.is_ours else "*"
            node = self._apply(sign or self._next, operation, node, self._signed())
            if operation == "/" and self._at_operand() and not self._after_fraction():
                problem = "It is unclear where the divisor ends. Write a/(b*c) or a/b*c."
                raise self._mistake(problem, self._next)

    def _signed(self) -> int:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"This formula is nested more than {MAX_DEPTH} deep. Flatten it."
            raise self._mistake(problem, self._next)
        if sign := self._take("+", "-", "√"):
            node = self._signed()
            if sign.kind != "+":
                node = self._apply(sign, "negative" if sign.kind == "-" else "sqrt", node)
        else:
            node = self._power()
        self.depth -= 1
        return node

    def _power(self) -> int:
        base = self._operand()
        sign = self._take("^")
        if not sign:
            return base
        node = self._apply(sign, "^", base, self._signed())
        last, is_e = self.tokens[self.place - 1], self.graph.constant(base) == math.e
        if is_e and self._at_operand() and last.kind not in _CLOSERS.values():
            raise self._mistake("It is unclear where the power ends. Write exp(...).", self._next)
        return node

    def _operand(self) -> int:
        token = self._take(*_OPERAND_STARTS, "|")
        if not token:
            raise self._unexpected(self._next)
        if token.kind == "number":
            return self._finite(token, self.graph.number(float(token.text)))
        if token.kind == "name" and self._next.kind == "(" and self._is_function(token):
            return self._call(token, self._enclosed(self._take("(") or token, many=True))
        if token.kind in ("name", "quoted"):
            return self._name(token)
        (inner,) = self._enclosed(token)
        return self._apply(token, "abs", inner) if token.kind == "|" else inner

    def _enclosed(self, opener: Token, many: bool = False) -> list[int]:
        outside, self.in_bars = self.in_bars, opener.kind == "|"
        nodes = [self._sum()]
        while many and self._take(","):
            nodes.append(self._sum())
        if not self._take(_CLOSERS.get(opener.kind, "|")):
            unclosed = self._mistake(f"This {opener.text!r} is never closed.", opener)
            raise unclosed if self._next.kind == "end" else self._unexpected(self._next)
        self.in_bars = outside
        return nodes

    def _is_function(self, token: Token) -> bool:
        """Whether a name before a bracket is called, as in `sin(x)`, or multiplies: `x(1 - x)`."""
        if token.text.lower() in FUNCTION_NAMES:
            return True
        if token.text in self.known or token.text in self.variables or token.text in CONSTANTS:
            return False
        if self.scope.remedy is None and token.text.rstrip("0123456789_")[1:] == "":
            return False
        hint = _hint(token.text.rpartition(".")[2].lower(), [*FUNCTION_NAMES, *self.known])
        raise self._mistake(f"Unknown function {token.text!r}.{hint or ' Is a * missing?'}", token)

    def _call(self, token: Token, arguments: list[int]) -> int:
        name, count = token.text.lower(), len(arguments)
        if name in ("min", "max") and count > 2:
            return reduce(lambda u, v: self._call(token, [u, v]), arguments)
        if (name, count) in SHORTHANDS:
            bound = dict(zip("uv", arguments, strict=False))
            return self._finite(token, expand(SHORTHANDS[name, count], self.graph, bound))
        if (name, count) not in SIGNATURES:
            counts = " or ".join(str(wanted) for known, wanted in SIGNATURES if known == name)
            wanted = "1 argument" if counts == "1" else f"{counts} arguments"
            raise self._mistake(f"{name} takes {wanted}, not {count}.", token)
        return self._apply(token, name, *arguments)

    def _name(self, token: Token) -> int:
        name = token.text
        if name not in self.known and name not in self.variables:
            if token.kind == "name" and name in CONSTANTS:
                return self.graph.number(CONSTANTS[name])
            self._require_new_variable(token)
        if name not in self.variables:
            self.variables[name] = self.graph.variable(name)
        if len(self.variables) > MAX_VARIABLES:
            problem = f"A formula can have {MAX_VARIABLES:,} variables. For more, use Function."
            raise self._mistake(problem, token)
        return self.variables[name]

    def _require_new_variable(self, token: Token) -> None:
        name = token.text
        if token.kind == "name":
            for function in FUNCTION_NAMES:
                rest = name.removeprefix(function)
                if name.lower() == function or (rest != name and rest in self.known):
                    example = f"{function}({rest if rest in self.known else 'x'})"
                    raise self._mistake(f"{function} needs brackets, as in {example}.", token)
        if self.scope.remedy is not None or (token.kind == "name" and "." in name):
            hint = _hint(name, [*self.known, *CONSTANTS], last=name.rpartition(".")[2])
            raise self._mistake(f"Unknown name {name!r}.{hint} {self.scope.remedy or ''}", token)

    def _at_operand(self) -> bool:
        kind = self._next.kind
        return kind in _OPERAND_STARTS or (kind == "|" and not self.in_bars)

    def _after_fraction(self) -> bool:
        """Whether we are just past the likes of `1/2` in `1/2 x` or `1/2(x + y)`."""
        above, _, below = self.tokens[max(self.place - 3, 0) : self.place]
        is_apart = below.end < self._next.begin or self._next.kind in _CLOSERS
        return above.kind == below.kind == "number" and _.kind == "/" and is_apart

    def _require_plain_product(self) -> None:
        last, token = self.tokens[self.place - 1], self._next
        if token.kind == "number":
            raise self._mistake("An operator is missing before this number.", token)
        if token.kind == "[" and last.kind == "name" and last.end == token.begin:
            raise self._mistake("A formula has no arrays. Name each variable: x1, x2.", token)

    @property
    def _next(self) -> Token:
        return self.tokens[self.place]

    def _take(self, *kinds: str) -> Token | None:
        token = self.tokens[self.place]
        if token.kind not in kinds:
            return None
        self.place += 1
        return token

    def _apply(self, token: Token, operation: str, *arguments: int) -> int:
        node = self.graph.apply(operation, *arguments)
        if operation == "/" and self.graph.constant(arguments[1]) == 0 and not self.is_ours:
            raise self._mistake("This divides by zero.", token)
        return self._finite(token, node)

    def _finite(self, token: Token, node: int) -> int:
        value = self.graph.constant(node)
        if value is None or math.isfinite(value) or self.is_ours:
            return node
        problem = "is undefined" if math.isnan(value) else "is infinite, or beyond 1.8e308"
        raise self._mistake(f"The value of this part {problem}.", token)

    def _unexpected(self, token: Token) -> FormulaError:
        problem = {
            "end": "The formula ends too soon." if self.place else "The formula is empty.",
            ",": "A comma only separates a function's arguments. Write decimals as 1.5.",
            "=": "Only a name can stand left of '='. Give an expression, not an equation.",
        }
        return self._mistake(problem.get(token.kind, f"{token.text!r} is out of place."), token)

    def _mistake(self, problem: str, token: Token) -> FormulaError:
        return FormulaError(problem.strip(), self.text, token.begin)


def expand(text: str, graph: Graph, bound: Mapping[str, int]) -> int:
    """Add one of our own formulas to a graph, with its names standing for these nodes."""
    return Parser(text, graph, Scope(), bound).formula()


def _hint(word: str, known: Iterable[str], last: str = "") -> str:
    by_case = {name.casefold(): name for name in sorted(known)}
    nearest = get_close_matches((last or word).casefold()[:50], by_case, n=1)
    return f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
