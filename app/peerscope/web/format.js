// Formatting and parsing of numbers, dates and labels.

const REGION_NAMES = new Intl.DisplayNames("en", { type: "region" });
const AMOUNT_PATTERN = /^(?<digits>-?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?)\s*(?<suffix>k|m|bn?|t|%|)$/i;
const SUFFIX_MULTIPLIERS = { "": 1, k: 1e3, m: 1e6, b: 1e9, bn: 1e9, t: 1e12 };
const MONTH_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const MISSING_VALUE = "–";

export const formatCountry = (code) => (/^[A-Z]{2}$/.test(code) ? REGION_NAMES.of(code) : code);

export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;

export function formatCompactNumber(number, currency, options = {}) {
  if (number == null) return MISSING_VALUE;
  return number.toLocaleString("en", {
    notation: "compact",
    maximumSignificantDigits: 3,
    ...(currency && { style: "currency", currency }),
    ...options,
  });
}

/** Create a formatter with exactly three significant digits, so that columns and ranges are uniform. */
export const createMoneyFormatter = (currency) => (amount) =>
  formatCompactNumber(amount, currency, { minimumSignificantDigits: 3 });

/** Format "2025-03-31" as "31 Mar 2025", and "2025-03" as "Mar 2025". */
export function formatDate(isoDate) {
  const [year, month, day] = isoDate.split("-");
  return [Number(day), MONTH_NAMES[month - 1], year].filter(Boolean).join(" ");
}

export const formatPercent = (fraction) => `${Math.round(fraction * 100)}%`;

export const formatMultiple = (multiple) => (multiple == null ? MISSING_VALUE : `${multiple.toFixed(1)}×`);

export const truncateText = (text, maxLength) =>
  text.length > maxLength ? `${text.slice(0, maxLength - 1).trimEnd()}…` : text;

/** Format a snake_case identifier as a label: "net_income" becomes "Net income". */
export function formatLabel(identifier) {
  const label = identifier.replaceAll("_", " ").replace("ebitda", "EBITDA");
  return label.charAt(0).toUpperCase() + label.slice(1);
}

/** Parse "2500", "2,500", "2.5m" or "10%". Return null for blank text and NaN for invalid text. */
export function parseAmount(text) {
  if (!text.trim()) return null;
  const match = AMOUNT_PATTERN.exec(text.trim());
  if (!match || !/\d/.test(match.groups.digits)) return NaN;
  const number = Number(match.groups.digits.replaceAll(",", ""));
  const suffix = match.groups.suffix.toLowerCase();
  return suffix === "%" ? number / 100 : number * SUFFIX_MULTIPLIERS[suffix];
}

/** Format an amount for a text input: unabbreviated, and accepted by `parseAmount`. */
export const formatAmountInput = (amount) =>
  (amount ?? "") === ""
    ? ""
    : Number(amount).toLocaleString("en", { maximumFractionDigits: 10, useGrouping: "min2" });

/** Parse the value of `input`. If it is invalid, show a validation message and return undefined. */
export function readAmountInput(input) {
  const amount = parseAmount(input.value);
  input.setCustomValidity(Number.isNaN(amount) ? "Enter a number, such as 250, 2.5m or 10%." : "");
  return input.reportValidity() ? amount : undefined;
}

export const formatCompanySummary = (company) =>
  [
    company.industry ?? company.sector,
    company.country && formatCountry(company.country),
    company.employees != null && formatCount(company.employees, "employee"),
    company.founded_year && `Founded ${company.founded_year}`,
  ]
    .filter(Boolean)
    .join(" · ");
