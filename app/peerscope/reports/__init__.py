"""Render a valuation as a file: a workbook whose formulas reproduce it, or its comparables as CSV.

`comps` lays out the sheets, `workbook` writes them as xlsx, and `delimited` writes the CSV.
"""
