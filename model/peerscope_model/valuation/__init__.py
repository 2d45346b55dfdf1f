"""Company valuation: peers' multiples, times named adjustments, bridged to equity, with an interval.

Start at `valuer.Valuer.value_company`, which runs each step from request to result. Three rules make the
estimate monotone and continuous, and every change must preserve them:

1. Debt and cash enter only `bridge`.
2. Profits and growth enter only `curve`. They affect no peer, weight, slope or interval width.
3. A threshold may test whether a figure is known, but never its amount.
"""
