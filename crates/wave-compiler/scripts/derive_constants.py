"""Derives the maths library's constants and minimax polynomials, and writes `library/constants.py`.

Run it with mpmath, NumPy and SciPy installed; it takes about a minute.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.prec = 200
FORMATS = ((np.float32, 24), (np.float64, 53))
POINTS = 400
Curve = Callable[[mp.mpf], mp.mpf]


@dataclass
class Target:
    """A polynomial P, to keep `weight * |P - function|` below `tolerance` on an interval."""

    name: str
    meaning: str
    function: Curve
    weight: Curve
    low: float
    high: float
    tolerance: float


def of_root(curve: Curve) -> Curve:
    return lambda z: curve(mp.sqrt(z))


def odd(name: str, meaning: str, function: Curve, limit: float, tolerance: float) -> Target:
    """function(x) = x + x^3 P(x^2), by relative error."""
    remainder = of_root(lambda x: (function(x) - x) / x**3)
    weight = of_root(lambda x: x**3 / function(x))
    return Target(name, f"{meaning}(x) = x + x^3 P(x^2)", remainder, weight, 0, limit**2, tolerance)


def even(name: str, meaning: str, function: Curve, limit: float, tolerance: float) -> Target:
    """function(x) = 1 + x^2 P(x^2), by relative error."""
    remainder = of_root(lambda x: (function(x) - 1) / x**2)
    weight = of_root(lambda x: x**2 / function(x))
    return Target(name, f"{meaning}(x) = 1 + x^2 P(x^2)", remainder, weight, 0, limit**2, tolerance)


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 3 * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + 0.5) - 0.625


def targets(digits: int) -> Iterator[Target]:
    unit = 2.0**-digits
    erf_limit, erfc_limit = (4, 11) if digits == 24 else (6, 28)
    yield Target(
        "EXP",
        "exp(x) = 1 + x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / abs(mp.expm1(x)),
        -0.347,
        0.347,
        0.25 * unit,
    )
    yield Target("EXP2", "2^x = 1 + x P(x)", lambda x: (2**x - 1) / x, lambda x: abs(x) / 2**x, -0.5, 0.5, 0.25 * unit)
    yield odd("SINH", "sinh", mp.sinh, 0.347, 0.1 * unit)
    yield even("COSH", "cosh", mp.cosh, 0.347, 0.1 * unit)
    yield odd("TANH", "tanh", mp.tanh, 0.625, 0.25 * unit)
    yield Target(
        "LOG",
        "log(1 + x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
        -0.293,
        0.4143,
        0.15 * unit,
    )
    yield Target(
        "LONG_LOG",
        "2 atanh(x / 2) = x + x^3 / 12 + x^5 P(x^2)",
        of_root(lambda x: (2 * mp.atanh(x / 2) - x - x**3 / 12) / x**5),
        lambda z: z * z,
        0,
        0.3432**2,
        unit / (2000 if digits == 24 else 10000),
    )
    yield Target("INVERSE_CBRT", "x^(-1/3) = P(x)", lambda x: 1 / mp.cbrt(x), mp.cbrt, 0.5, 1, 2.0**-16)
    yield odd("SIN", "sin", mp.sin, 0.79, 0.15 * unit)
    yield even("COS", "cos", mp.cos, 0.79, 0.15 * unit)
    yield odd("TAN", "tan", mp.tan, 0.79, 0.4 * unit)
    yield odd("ASIN", "asin", mp.asin, 0.5, 0.15 * unit)
    yield odd("ATAN", "atan", mp.atan, 1, 0.15 * unit)
    yield Target(
        "ERF",
        "erf(x) = x + x P(x^2)",
        of_root(lambda x: mp.erf(x) / x - 1),
        of_root(lambda x: x / mp.erf(x)),
        0,
        1,
        0.2 * unit,
    )
    yield Target(
        "LOG_ERFC",
        "log(erfc(1 + x)) = P(x)",
        lambda x: mp.log(mp.erfc(1 + x)),
        lambda x: mp.erfc(1 + x) + 16 * unit,
        0,
        erf_limit - 1,
        0.25 * unit,
    )
    yield Target(
        "SCALED_ERFC",
        "erfc(x) exp(x^2) (x + 1/2) = 5/8 + P((x - 3) / (x + 3))",
        scaled_erfc,
        lambda t: 1 / (scaled_erfc(t) + 0.625),
        -2.5 / 3.5,
        (erfc_limit - 3) / (erfc_limit + 3),
        0.2 * unit,
    )


class Fit:
    """A discrete minimax fit. Residuals are exact, and a linear program in doubles finds each correction."""

    def __init__(self, target: Target) -> None:
        middle, radius = mp.mpf(target.high + target.low) / 2, mp.mpf(target.high - target.low) / 2
        self.nodes = np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)
        self.points = np.array([middle + radius * node for node in self.nodes])
        self.values = np.array([target.function(x) for x in self.points])
        self.weights = np.array([target.weight(x) for x in self.points])
        self.coefficients: list[mp.mpf] = []
        # Chebyshev polynomials of the interval, as exact coefficients of powers of x.
        line = np.array([-middle / radius, 1 / radius])
        self.chebyshev = [np.array([mp.mpf(1)]), line]
        while len(self.chebyshev) < 40:
            doubled = 2 * np.convolve(line, self.chebyshev[-1])
            self.chebyshev.append(doubled - np.append(self.chebyshev[-2], [0, 0]))

    def residuals(self) -> np.ndarray:
        fitted = np.polyval(np.array(self.coefficients[::-1]), self.points)
        return ((self.values - fitted) * self.weights).astype(float)

    def error(self) -> float:
        return float(np.abs(self.residuals()).max())

    def improve(self, fixed: int) -> None:
        """Refits all but the lowest `fixed` coefficients."""
        free = len(self.coefficients) - fixed
        factor = (self.weights * self.points**fixed).astype(float)
        basis, triangle = np.linalg.qr(np.polynomial.chebyshev.chebvander(self.nodes, free - 1) * factor[:, None])
        residuals = self.residuals()
        size = np.abs(residuals).max()
        bound = -np.ones((POINTS, 1))
        solution = linprog(
            [0] * free + [1],
            A_ub=np.block([[basis, bound], [-basis, bound]]),
            b_ub=np.concatenate([residuals, -residuals]) / size,
            bounds=(None, None),
        )
        for amount, polynomial in zip(np.linalg.solve(triangle, solution.x[:-1]) * size, self.chebyshev, strict=False):
            for power, coefficient in enumerate(polynomial, fixed):
                self.coefficients[power] += float(amount) * coefficient


def minimax(target: Target, dtype: type) -> tuple[list[mp.mpf], float]:
    """The shortest polynomial within the tolerance, highest power first, and its error after rounding."""
    fit = Fit(target)
    while not fit.coefficients or fit.error() > target.tolerance:
        fit.coefficients.append(mp.mpf(0))
        fit.improve(0)
    # Each coefficient is rounded in turn, and the higher ones make up for it.
    for power in range(len(fit.coefficients)):
        fit.improve(power)
        fit.coefficients[power] = rounded(fit.coefficients[power], dtype)
    return fit.coefficients[::-1], fit.error()


def rounded(value: mp.mpf, dtype: type) -> mp.mpf:
    return mp.mpf(float(dtype(float(value))))


def parts(value: mp.mpf, count: int, dtype: type) -> list[mp.mpf]:
    """Floats of falling size that add up to `value`."""
    first = rounded(value, dtype)
    return [first, *parts(value - first, count - 1, dtype)] if count > 1 else [first]


def literals(values: list[mp.mpf], dtype: type) -> list[str]:
    return [str(dtype(float(value))) for value in values]


def two_over_pi(width: int, count: int) -> list[str]:
    with mp.workprec(width * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, width * (count - 1)))
    return [f"0x{bits >> width * word & (1 << width) - 1:0{width // 4}X}" for word in reversed(range(count))]


def table(name: str, comment: str, rows: list[list[str]]) -> str:
    lines = [f"# {comment}", f"{name} = ("]
    for row in rows:
        if len(row) <= 4:
            lines.append(f"    ({', '.join(row)}),")
        else:
            lines += ["    (", *(f"        {item}," for item in row), "    ),"]
    return "\n".join([*lines, ")"])


def main() -> None:
    sections = [
        '"""Written by `scripts/derive_constants.py`. Each constant has a row for f32 and a row for f64.\n\n'
        'Polynomials start at the highest power. Their errors are in units of 2^-24 and 2^-53.\n"""'
    ]
    for name, meaning, value, count in (
        ("LN_2", "log(2)", mp.log(2), 2),
        ("LOG2_E", "1 / log(2)", 1 / mp.log(2), 2),
        ("LOG10_2", "log10(2)", mp.log10(2), 2),
        ("LOG10_E", "1 / log(10)", 1 / mp.log(10), 2),
        ("TWELFTH", "1 / 12", mp.mpf(1) / 12, 2),
        ("HALF_PI", "pi / 2", mp.pi / 2, 3),
    ):
        rows = [literals(parts(value, count, dtype), dtype) for dtype, _ in FORMATS]
        sections.append(table(name, f"{meaning}, as a sum.", rows))
    words = [two_over_pi(32, 8), two_over_pi(64, 20)]
    sections.append(table("TWO_OVER_PI_WORDS", "2 / pi in fixed point, with the point after the first word.", words))
    for pair in zip(*(targets(digits) for _, digits in FORMATS), strict=True):
        rows, errors = [], []
        for target, (dtype, digits) in zip(pair, FORMATS, strict=True):
            coefficients, error = minimax(target, dtype)
            rows.append(literals(coefficients, dtype))
            errors.append(f"{error * 2**digits:.2g}")
        comment = f"{pair[0].meaning}; errors {' and '.join(errors)}."
        print(comment, "Terms:", *map(len, rows), flush=True)
        sections.append(table(f"{pair[0].name}_POLYNOMIAL", comment, rows))
    (Path(__file__).parents[1] / "library" / "constants.py").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
