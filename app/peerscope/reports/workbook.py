"""Write the sheets of a valuation as xlsx.

Each formula is stored with its result, for viewers that do not recalculate. Text from the data
is always written as a string, never as a formula or a hyperlink.
"""

import io
from collections.abc import Mapping

lazy from xlsxwriter import Workbook
lazy from xlsxwriter.format import Format
lazy from xlsxwriter.worksheet import Worksheet

from peerscope.reports.comps import (
    Formula,
    Row,
    Style,
    StyledValue,
    build_peer_rows,
    build_precedent_rows,
    build_working_rows,
)
from peerscope.reports.summary import SummarySheet
from peerscope_client.schemas.valuation import Valuation

_MONEY_FORMAT = "#,##0;(#,##0)"
_FORMAT_PROPERTIES: dict[Style, dict[str, str | int]] = {
    "text": {},
    "title": {"bold": True, "font_size": 14},
    "heading": {"bold": True, "bg_color": "#1F3A5F", "font_color": "white", "text_wrap": True},
    "money": {"num_format": _MONEY_FORMAT},
    "total": {"num_format": _MONEY_FORMAT, "bold": True, "top": 1},
    "multiple": {"num_format": '0.00"x"', "align": "right"},
    "percent": {"num_format": "0.0%"},
    # By the convention of financial models, editable inputs are blue.
    "input": {"font_color": "blue", "align": "right"},
    "money input": {"font_color": "blue", "num_format": _MONEY_FORMAT},
    "factor input": {"font_color": "blue", "num_format": "0.000"},
    "percent input": {"font_color": "blue", "num_format": "0.0%"},
}


def render_xlsx(valuation: Valuation) -> bytes:
    buffer = io.BytesIO()
    # Without `in_memory`, XlsxWriter would write an inline company's data to temporary files.
    with Workbook(buffer, {"in_memory": True}) as workbook:
        formats = {style: workbook.add_format(properties) for style, properties in _FORMAT_PROPERTIES.items()}
        _write_sheet(workbook, formats, "Valuation", SummarySheet(valuation).rows).hide_gridlines(2)
        _write_sheet(workbook, formats, "Comparables", build_peer_rows(valuation)).freeze_panes(1, 1)
        _write_sheet(workbook, formats, "Workings", build_working_rows(valuation)).freeze_panes(1, 1)
        if valuation.precedents:
            _write_sheet(workbook, formats, "Precedents", build_precedent_rows(valuation)).freeze_panes(1, 1)
    return buffer.getvalue()


def _write_sheet(
    workbook: Workbook, formats: Mapping[Style, Format], name: str, rows: list[Row]
) -> Worksheet:
    sheet = workbook.add_worksheet(name)
    sheet.set_column(0, 0, 32)
    sheet.set_column(1, 40, 17)
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            if isinstance(cell, Formula):
                result = "" if cell.result is None else cell.result
                sheet.write_formula(row_index, column_index, cell.expression, formats[cell.style], result)
                continue
            value, style = cell if isinstance(cell, StyledValue) else StyledValue(cell, "text")
            if value in (None, ""):
                sheet.write_blank(row_index, column_index, None, formats[style])
            elif isinstance(value, str):
                sheet.write_string(row_index, column_index, value, formats[style])
            else:
                sheet.write_number(row_index, column_index, value, formats[style])
    return sheet
