"""The bridge between enterprise value and equity value."""

import numpy as np

# Below this fraction of enterprise value, equity is an option on recovery: it decays instead of reaching 0.
DISTRESS_FRACTION = 0.2


def compute_equity_value(enterprise_value: float, net_debt: float) -> float:
    """Return `enterprise_value - net_debt`, continued near insolvency by a hyperbola of the same slope.

    The result is positive, increasing in `enterprise_value` and decreasing in `net_debt`.
    """
    difference, threshold = enterprise_value - net_debt, DISTRESS_FRACTION * enterprise_value
    return difference if difference >= threshold else threshold**2 / (2 * threshold - difference)


def invert_bridge(equity_values: np.ndarray, net_debts: np.ndarray) -> np.ndarray:
    """Return the enterprise values for which `compute_equity_value` gives `equity_values`."""
    sums = equity_values + net_debts
    quadratic, linear = DISTRESS_FRACTION**2, (1 - 2 * DISTRESS_FRACTION) * equity_values
    discriminants = linear**2 + 4 * quadratic * equity_values * np.maximum(net_debts, 0)
    roots = (np.sqrt(discriminants) - linear) / (2 * quadratic)
    return np.where(equity_values >= DISTRESS_FRACTION * sums, sums, roots)
