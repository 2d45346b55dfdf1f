"""Ranks the likely buyers of a company, and the likely targets of a buyer."""
