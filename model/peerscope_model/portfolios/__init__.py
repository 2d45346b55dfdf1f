"""Gap analysis and transformation paths of company portfolios (Diefenthaler and Bauer, 2014)."""
