// The steps from the peers' multiples to the estimate, and the past deals for similar companies.

import { h, renderCard, renderMutedText } from "./dom.js";
import { createMoneyFormatter, formatDate, formatLabel, formatMultiple } from "./format.js";
import { buildFragment, buildSubjectPatch } from "./state.js";

const ADJUSTMENT_LABELS = { hm2: "HM²", learned: "Learned model" };

/** Each row is a header cell's content, followed by those of its data cells. */
const renderTable = (className, columnLabels, rows) =>
  h(
    "div",
    { class: "scroll" },
    h(
      "table",
      { class: className },
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columnLabels.map((label) => h("th", { scope: "col" }, label)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map(([header, ...cells]) =>
          h(
            "tr",
            {},
            h("th", { scope: "row" }, header),
            cells.map((cell) => h("td", {}, cell)),
          ),
        ),
      ),
    ),
  );

export function renderAdjustments(valuation) {
  const formatMoney = createMoneyFormatter(valuation.currency);
  let value = valuation.base_value;
  const rows = [["Implied by the peers", "", formatMoney(value)]];
  for (const { name, factor, text } of valuation.adjustments) {
    value *= factor;
    const label = ADJUSTMENT_LABELS[name] ?? formatLabel(name);
    rows.push([[label, h("small", {}, text)], `× ${factor.toPrecision(3)}`, formatMoney(value)]);
  }
  if (valuation.net_debt) {
    const label = valuation.net_debt > 0 ? "Less net debt" : "Plus net cash";
    const amount = formatMoney(Math.abs(valuation.net_debt));
    rows.push([`${label} of ${amount}`, "", formatMoney(valuation.equity_value.estimate)]);
  }
  return renderCard("From the peers to the estimate", null, renderTable("steps", ["Step", "Factor", "Value"], rows));
}

export function renderPrecedents({ precedents, currency }) {
  const formatMoney = createMoneyFormatter(currency);
  const rows = precedents.map((deal) => [
    h("a", { href: buildFragment(buildSubjectPatch(deal.id)) }, deal.name),
    deal.buyer_name ?? "–",
    deal.date ? formatDate(deal.date) : "–",
    formatMoney(deal.equity_value),
    formatMultiple(deal.multiples.ev_revenue),
    formatMultiple(deal.multiples.ev_ebitda),
  ]);
  return (
    rows.length > 0 &&
    renderCard(
      "Precedents",
      null,
      renderTable("steps", ["Company", "Buyer", "Date", "Price", "EV/revenue", "EV/EBITDA"], rows),
      renderMutedText("Past deals for similar companies, for reference."),
    )
  );
}
