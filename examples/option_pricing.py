"""Prices European and Asian call options by Monte Carlo simulation.

Each random number is a function of the seed and a counter. There is no generator state to keep, and every device
walks the same paths.
"""

import math
from typing import NamedTuple

import numpy as np

import wave_gpu as wg


class Option(NamedTuple):
    spot: float = 100.0
    strike: float = 105.0
    rate: float = 0.03
    volatility: float = 0.2
    years: float = 1.0


@wg.kernel
def simulate(
    payoffs: wg.f32[:, :], spot: wg.f32, strike: wg.f32, drift: wg.f32, spread: wg.f32, steps: wg.i32, seed: wg.u64
) -> None:
    path = wg.thread_id()
    price = spot
    total = 0.0
    for step in range(steps):
        price *= math.exp(drift + spread * wg.random.normal(seed, wg.i64(path) * steps + step))
        total += price
    payoffs[0, path] = max(price - strike, 0.0)
    payoffs[1, path] = max(total / steps - strike, 0.0)


def discounted_payoffs(option: Option, paths: int, steps: int = 12, seed: int = 0) -> np.ndarray:
    """What each path pays, in today's money: a row for the European call, and a row for the Asian."""
    interval = option.years / steps
    drift = (option.rate - option.volatility**2 / 2) * interval
    spread = option.volatility * math.sqrt(interval)
    payoffs = np.empty((2, paths), np.float32)
    simulate(payoffs, option.spot, option.strike, drift, spread, steps, seed, size=paths)
    return payoffs.astype(np.float64) * math.exp(-option.rate * option.years)


def black_scholes(option: Option) -> float:
    """The European call's exact price."""
    spread = option.volatility * math.sqrt(option.years)
    strike_today = option.strike * math.exp(-option.rate * option.years)
    middle = math.log(option.spot / strike_today) / spread
    above, below = (math.erfc(-(middle + half) / math.sqrt(2)) / 2 for half in (spread / 2, -spread / 2))
    return option.spot * above - strike_today * below


def main() -> None:
    option, paths = Option(), 200_000
    print(f"{paths:,} paths on {wg.device().name}")
    for name, payoffs in zip(("European", "Asian"), discounted_payoffs(option, paths), strict=True):
        print(f"{name} call: {payoffs.mean():.3f} ± {payoffs.std() / math.sqrt(paths):.3f}")
    print(f"Black-Scholes price of the European call: {black_scholes(option):.3f}")


if __name__ == "__main__":
    main()
