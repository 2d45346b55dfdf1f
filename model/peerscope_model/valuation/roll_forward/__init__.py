"""Carries an earlier equity value to a later date. Start at `model.RollForwardModel.carry_value`.

Three rules keep the estimate coherent, and every change must preserve them:

1. The last value is only multiplied, so the estimate is proportional to it.
2. The amounts of the later statements enter only the features whose coefficient is bounded to one sign.
   They affect no peer, weight, coefficient or interval width.
3. The company's own values after the start date are never read.
"""
