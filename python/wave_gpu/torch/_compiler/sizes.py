"""Numbers that are known only when a graph is called.

They act as `int` and `float`, so the compiler is written as if for fixed sizes. Arithmetic stays symbolic. Whatever
needs an answer takes that of the call being compiled, and leaves a guard: a test that later calls must pass to use the
same program.
"""

import bisect
import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

from ..._native import Index

LARGEST = 2**31 - 1
_NEARBY = 32
"""So many sizes in a row show every remainder that five halvings of an image can leave."""


class Guards:
    """What one compilation assumes."""

    def __init__(self) -> None:
        self.hints: dict[Index, Index] = {}
        """Each symbol's value in the call being compiled."""
        self.ranges: dict[Index, range] = {}
        """The values that each symbol may have. Most guards only narrow one of these."""
        self.tests: dict[Hashable, tuple[Index | Real, Any]] = {}
        """Each with the value that it must have. One may rely on those before it, as a quotient does."""
        self._natural_nearby: dict[Index, bool] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _guards.set(self)
        try:
            yield
        finally:
            _guards.reset(token)

    def symbol(self, symbol: Index, value: int) -> int:
        """What stands for a size. As in PyTorch, 0 and 1 are special cases."""
        self.hints[symbol] = Index(value)
        is_general = 2 <= value <= LARGEST
        self.ranges[symbol] = range(2, LARGEST + 1) if is_general else range(value, value + 1)
        return size_of(symbol) if is_general else value

    def compare(self, op: str, gap: Index) -> Any:
        """How a size compares with 0."""
        question, (symbol, *others) = Index.apply(op, gap, 0), gap.symbols()
        is_linear = all(
            part.op in ("+", "-") or not part.args or (part.op == "*" and part.args[1].number) for part in gap.parts()
        )
        if others or op == "==" or not is_linear:
            return self.ask(question)
        answer, value, known = hint(question), hint(symbol), self.ranges[symbol]

        def agrees(candidate: int) -> bool:
            return bool(question.substitute({symbol: Index(candidate)}).number == answer)

        start = (
            known.start
            if agrees(known.start)
            else known.start + bisect.bisect(range(known.start, value), False, key=agrees)
        )
        stop = (
            known.stop
            if agrees(known[-1])
            else value + bisect.bisect(range(value, known.stop), False, key=lambda each: not agrees(each))
        )
        self.ranges[symbol] = range(start, stop)
        return answer

    def is_natural_nearby(self, gap: Index) -> bool:
        if gap not in self._natural_nearby:
            nearby = ({symbol: self.hints[symbol] + step for symbol in gap.symbols()} for step in range(_NEARBY))
            self._natural_nearby[gap] = any((gap.substitute(each).number or 0) >= 0 for each in nearby)
        return self._natural_nearby[gap]

    def ask(self, question: "Index | Real") -> Any:
        key = structure(question)
        if key not in self.tests:
            self.tests[key] = question, hint(question)
        return self.tests[key][1]


_guards: ContextVar[Guards] = ContextVar("guards")


def _on_host(function: Callable[..., Any], is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float | Size | Real):
            return NotImplemented
        return Real(function, *((other, self) if is_reflected else (self, other)))

    return method


def _asked(function: Callable[..., Any], is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        question = _on_host(function, is_reflected)(self, other)
        return question if question is NotImplemented else _guards.get().ask(question)

    return method


class Real:
    """A float that the host computes from sizes, such as the share of each element in a mean."""

    __slots__ = ("args", "function", "hint", "key")

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self.function, self.args = function, args
        self.hint = function(*map(hint, args))
        self.key = function, *((type(each), structure(each)) for each in args)

    __add__, __radd__ = _on_host(operator.add), _on_host(operator.add, True)
    __sub__, __rsub__ = _on_host(operator.sub), _on_host(operator.sub, True)
    __mul__, __rmul__ = _on_host(operator.mul), _on_host(operator.mul, True)
    __truediv__, __rtruediv__ = _on_host(operator.truediv), _on_host(operator.truediv, True)
    __pow__, __rpow__ = _on_host(operator.pow), _on_host(operator.pow, True)
    __lt__, __le__, __gt__, __ge__ = map(_asked, (operator.lt, operator.le, operator.gt, operator.ge))

    def __neg__(self) -> "Real":
        return Real(operator.neg, self)

    def __eq__(self, other: object) -> Any:
        return (isinstance(other, Real) and self.key == other.key) or _asked(operator.eq)(self, other)

    def __hash__(self) -> int:
        return hash(self.key)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        return float(_guards.get().ask(self))

    def __int__(self) -> int:
        return int(float(self))

    def __repr__(self) -> str:
        return f"{self.function.__name__}{self.args}"


class Given(Real):
    """A float that is one of the call's arguments."""

    __slots__ = ("position",)

    def __init__(self, position: int, value: float) -> None:
        super().__init__(float, value)
        self.position, self.key = position, (Given, (int, position))


def _arithmetic(
    function: Callable[..., Any], exact: Callable[[Index, Index], Index], is_reflected: bool = False
) -> Callable[["Size", Any], Any]:
    def method(self: "Size", other: Any) -> Any:
        if not isinstance(other, int | Size):
            return _on_host(function, is_reflected)(self, other)
        a, b = (other, self) if is_reflected else (self, other)
        if function in (operator.floordiv, operator.mod) and b <= 0:
            return function(int(a), int(b))
        return size_of(Index.combination([], exact(index_of(a), index_of(b))))

    return method


def _comparison(function: Callable[..., Any], op: str) -> Callable[["Size", Any], Any]:
    def method(self: "Size", other: Any) -> Any:
        if not isinstance(other, int | Size):
            return _asked(function)(self, other)
        gap = Index.combination([(self.index, 1), (index_of(other), -1)], 0)
        signs = {-1} if (gap * -1 - 1).is_natural() else {-1, 0} if (gap * -1).is_natural() else {-1, 0, 1}
        signs &= {1} if (gap - 1).is_natural() else {0, 1} if gap.is_natural() else signs
        answers = {function(sign, 0) for sign in signs}
        return answers.pop() if len(answers) == 1 else _guards.get().compare(op, gap)

    return method


class Size:
    """An integer that depends on the sizes of a graph's inputs."""

    __slots__ = ("index",)

    def __init__(self, index: Index) -> None:
        self.index = index

    __add__ = __radd__ = _arithmetic(operator.add, operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul, operator.mul)
    __sub__, __rsub__ = (_arithmetic(operator.sub, operator.sub, each) for each in (False, True))
    __floordiv__, __rfloordiv__ = (_arithmetic(operator.floordiv, Index.quotient, each) for each in (False, True))
    __mod__, __rmod__ = (_arithmetic(operator.mod, Index.remainder, each) for each in (False, True))
    __truediv__, __rtruediv__ = _on_host(operator.truediv), _on_host(operator.truediv, True)
    __lt__, __le__ = _comparison(operator.lt, "<"), _comparison(operator.le, "<=")
    __gt__, __ge__ = _comparison(operator.gt, ">"), _comparison(operator.ge, ">=")
    __eq__ = _comparison(operator.eq, "==")

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, int) and exponent >= 0:
            return self * self ** (exponent - 1) if exponent else 1
        return _on_host(operator.pow)(self, exponent)

    def __hash__(self) -> int:
        return hash(self.index)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        return int(_guards.get().ask(self.index))

    def __repr__(self) -> str:
        return repr(self.index)


Varying: TypeAlias = Size | Real


def size_of(index: Index) -> Any:
    """An index of sizes, as what the compiler takes for an `int`."""
    return Size(index) if index.number is None else index.number


def index_of(size: int | Size) -> Index:
    return size.index if isinstance(size, Size) else Index(int(size))


def hint(value: Any) -> Any:
    """Its value in the call being compiled, with no guard. It may decide only what is right for every size."""
    if isinstance(value, Size | Index):
        return (value.index if isinstance(value, Size) else value).substitute(_guards.get().hints).number
    if isinstance(value, list | tuple):
        return tuple(map(hint, value))
    return value.hint if isinstance(value, Real) else value


def is_at_most(size: int, limit: int) -> bool:
    """Whether it always is, with no guard. One that varies may be long in the next call."""
    return isinstance(size, int) and size <= limit


def may_reach(size: int, bound: int) -> bool:
    """Whether it is at least the bound, in this call or at sizes near its own. Only a no leaves a guard."""
    gap: Any = size - bound
    return (isinstance(gap, Size) and _guards.get().is_natural_nearby(gap.index)) or bool(gap >= 0)


def structure(value: Any) -> Hashable:
    """What is equal for numbers that are always equal. Comparing those leaves no guard."""
    found: Hashable = value.index if isinstance(value, Size) else value.key if isinstance(value, Real) else value
    return found
