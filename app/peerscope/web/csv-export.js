// CSV export of the shortlist and the visible results.

import { postJson } from "./api.js";
import { downloadBlob } from "./dom.js";
import { state } from "./state.js";

/** The most companies that `POST /map` accepts. */
const MAX_MAP_COMPANIES = 1000;
const CSV_COLUMNS =
  "id name verdict score industry sector country employees founded_year status website description why".split(
    " ",
  );

/** Quote a cell. An apostrophe prefix stops spreadsheets from evaluating text as a formula. */
function formatCsvCell(value) {
  if (typeof value === "number") return value;
  const text = String(value ?? "").replace(/^(?=\s*[=+\-@]|[\t\r])/, "'");
  return `"${text.replaceAll('"', '""')}"`;
}

const formatCsv = (rows) => `\ufeff${rows.map((row) => row.map(formatCsvCell).join(",")).join("\r\n")}\r\n`;

export async function exportCsv(results) {
  const records = [];
  for (let start = 0; start < state.approved.length; start += MAX_MAP_COMPANIES) {
    const companies = state.approved.slice(start, start + MAX_MAP_COMPANIES);
    const { points } = await postJson("map", { companies });
    records.push(...points.map((company) => ({ ...company, verdict: "approved" })));
  }
  records.push(
    ...results.map((result) => ({ ...result, why: result.reasons?.map(({ text }) => text).join("; ") })),
  );
  const rows = [CSV_COLUMNS, ...records.map((record) => CSV_COLUMNS.map((column) => record[column]))];
  downloadBlob(new Blob([formatCsv(rows)], { type: "text/csv" }), "shortlist.csv");
}
