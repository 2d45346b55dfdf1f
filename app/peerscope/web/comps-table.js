// The comparables table. Unchecking a peer excludes it from every valuation method.

import { getCompanyName, renderCompanyName } from "./company-names.js";
import { h, renderMutedText } from "./dom.js";
import { createMoneyFormatter, formatCountry, formatDate, formatMultiple, formatPercent } from "./format.js";
import { buildFragment, buildSubjectPatch, omitItem, state, updateState } from "./state.js";

/** The denominator of each multiple, as [field, label]. */
const DENOMINATORS = {
  ev_revenue: ["revenue", "Revenue"],
  ev_ebitda: ["ebitda", "EBITDA"],
  pe: ["net_income", "Net income"],
  pb: ["book_value", "Book value"],
};
const STATISTIC_LABELS = {
  upper_quartile: "Upper quartile",
  median: "Median",
  harmonic_mean: "Harmonic mean",
  lower_quartile: "Lower quartile",
};

function renderCheckboxCell(id, isIncluded) {
  const togglePeer = () =>
    updateState({
      excludedPeers: isIncluded ? [...state.excludedPeers, id] : omitItem(state.excludedPeers, id),
    });
  return h(
    "td",
    {},
    h("input", {
      type: "checkbox",
      checked: isIncluded,
      "aria-label": `Use ${getCompanyName(id)}`,
      "data-key": `peer ${id}`,
      onchange: togglePeer,
    }),
  );
}

function renderMultipleCell(multiple, formatValue) {
  if (multiple?.status === "used") return h("td", {}, formatValue(multiple.value));
  const text = multiple?.status === "not_meaningful" ? "n.m." : formatValue(multiple?.value);
  const className = multiple?.value == null ? "unused" : "unused excluded-multiple";
  return h("td", { class: className, title: multiple?.reason }, text);
}

export function renderCompsTable({ comparables, multiples, currency }) {
  const formatMoney = createMoneyFormatter(currency);
  const multipleColumns = multiples
    .filter(({ name }) => comparables.some((peer) => peer.multiples[name]?.value != null))
    .map((multiple) =>
      multiple.name === "value"
        ? { ...multiple, label: "Value", formatValue: formatMoney }
        : { ...multiple, formatValue: formatMultiple },
    );
  // The peers' equity values, then the denominators of the first two multiples.
  const amountColumns = multipleColumns.some(({ name }) => name === "value")
    ? []
    : [
        ["equity_value", "Equity value"],
        ...multipleColumns.slice(0, 2).map(({ name }) => DENOMINATORS[name]),
      ];
  const hasDates = comparables.some((peer) => peer.as_of);
  // A flag that every peer has is shown once, below the table.
  const commonFlags =
    comparables[0]?.flags.filter((flag) => comparables.every((peer) => peer.flags.includes(flag))) ?? [];
  const columnLabels = [
    "Text match",
    "Weight",
    ...(hasDates ? ["Valued on"] : []),
    ...amountColumns.map(([, label]) => label),
    ...multipleColumns.map(({ label }) => label),
  ];
  const headerRow = h(
    "tr",
    {},
    ["Use", "Company", ...columnLabels].map((label) => h("th", { scope: "col" }, label)),
  );
  const peerRows = comparables.map((peer) =>
    h(
      "tr",
      {},
      renderCheckboxCell(peer.id, true),
      h(
        "th",
        { scope: "row" },
        h("a", { href: buildFragment(buildSubjectPatch(peer.id)) }, peer.name),
        h(
          "small",
          {},
          [peer.industry, peer.country && formatCountry(peer.country), ...peer.flags]
            .filter((detail) => detail && !commonFlags.includes(detail))
            .join(" · "),
        ),
      ),
      h("td", {}, Math.round(peer.similarity * 100)),
      h("td", {}, formatPercent(peer.weight)),
      hasDates &&
        h(
          "td",
          {},
          peer.stale && h("span", { class: "badge" }, "Stale"),
          peer.as_of ? formatDate(peer.as_of) : "–",
        ),
      amountColumns.map(([field]) => h("td", {}, formatMoney(peer[field]))),
      multipleColumns.map(({ name, formatValue }) => renderMultipleCell(peer.multiples[name], formatValue)),
    ),
  );
  const excludedRows = state.excludedPeers.map((id) =>
    h(
      "tr",
      { class: "excluded-peer" },
      renderCheckboxCell(id, false),
      renderCompanyName(id, "th", { scope: "row" }),
      h("td", { colspan: columnLabels.length }, "Struck out"),
    ),
  );
  const statisticRows = Object.entries(STATISTIC_LABELS).map(([statistic, label]) =>
    h(
      "tr",
      { class: statistic },
      h("td"),
      h("th", { scope: "row", colspan: 1 + columnLabels.length - multipleColumns.length }, label),
      multipleColumns.map((column) => h("td", {}, column.formatValue(column[statistic]))),
    ),
  );
  const table = h(
    "table",
    { class: "comps" },
    h("thead", {}, headerRow),
    h("tbody", {}, peerRows, excludedRows),
    h("tfoot", {}, statisticRows),
  );
  return [
    h("div", { class: "scroll" }, table),
    commonFlags.map((flag) => renderMutedText(`For every peer: ${flag}`)),
  ];
}
