// A valuation's summary cards, value-band probabilities and link influences.

import { h, renderCard, renderMutedText } from "./dom.js";
import { createMoneyFormatter, formatDate, formatLabel, formatPercent } from "./format.js";

export const BASIS_LABELS = { market: "Market cap", round: "Funding round", deal: "Deal price" };

const SIGNED_PERCENT_FORMAT = new Intl.NumberFormat("en", {
  style: "percent",
  signDisplay: "exceptZero",
  minimumFractionDigits: 1,
});
const MAX_INFLUENCES = 6;

const formatBasis = ({ basis, as_of: date }) =>
  [BASIS_LABELS[basis], date && formatDate(date)].filter(Boolean).join(", ");

const renderMetricCard = (title, value, ...details) =>
  h(
    "div",
    { class: "card" },
    h("dt", {}, title),
    h("dd", {}, value),
    details.filter(Boolean).map((detail) => h("dd", { class: "muted" }, detail)),
  );

export function renderValuationSummary(valuation) {
  const { equity_value: equity, enterprise_value: enterprise, known_value: recorded } = valuation;
  const formatMoney = createMoneyFormatter(valuation.currency);
  const formatInterval = ({ low, high }) => `${formatMoney(low)} to ${formatMoney(high)}`;
  return h(
    "dl",
    { class: "metrics" },
    renderMetricCard(
      "Estimated equity value",
      formatMoney(equity.estimate),
      formatBasis(valuation),
      valuation.missing_figure && `A rough guess until you give its ${valuation.missing_figure.replace("_", " ")}`,
    ),
    renderMetricCard(
      "80% interval",
      formatInterval(equity),
      valuation.assumes_no_net_debt && enterprise
        ? "Assumes no net debt"
        : "Meant to hold the true value four times in five",
    ),
    enterprise &&
      renderMetricCard("Enterprise value", formatMoney(enterprise.estimate), formatInterval(enterprise)),
    recorded &&
      renderMetricCard(
        "Recorded value",
        formatMoney(recorded.equity_value),
        formatBasis(recorded),
        `The estimate is ${formatPercent(Math.abs(recorded.gap))} ${recorded.gap < 0 ? "below" : "above"} it`,
      ),
  );
}

const renderMeterList = (rows) =>
  h(
    "ul",
    { class: "meter-list" },
    rows.map(({ label, fraction, text = formatPercent(fraction) }) =>
      h("li", {}, h("span", {}, label), h("meter", { value: fraction, "aria-label": label }), text),
    ),
  );

export function renderModelDetails({ level, influences, population, currency }) {
  const formatMoney = createMoneyFormatter(currency);
  const formatBand = ({ low, high }) => {
    if (low == null) return `Under ${formatMoney(high)}`;
    if (high == null) return `Over ${formatMoney(low)}`;
    return `${formatMoney(low)} to ${formatMoney(high)}`;
  };
  const bandRows = level.bands.map((band) => ({ label: formatBand(band), fraction: band.probability }));
  const influenceRows = influences.slice(0, MAX_INFLUENCES).map(({ name, kind, link, weight, effect }) => ({
    label: `${name} (${formatLabel(link ?? kind)})`,
    fraction: weight,
    text: SIGNED_PERCENT_FORMAT.format(effect),
  }));
  return h(
    "div",
    { class: "model-details" },
    renderCard(
      "Chance of each value band",
      null,
      renderMeterList(bandRows),
      renderMutedText(`Learned from: ${population.description}`),
    ),
    influenceRows.length > 0 &&
      renderCard(
        "Links that weighed most",
        null,
        renderMeterList(influenceRows),
        renderMutedText("How far each moves the value from HM², the model that reads the network."),
      ),
  );
}
