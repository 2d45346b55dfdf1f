// The valuation view: its controls, the estimate, the football-field chart and the comparables.

import { fetchBlob, postJson } from "./api.js";
import { renderCompanyHeader } from "./company-header.js";
import { cacheNames } from "./company-names.js";
import { renderCompsTable } from "./comps-table.js";
import {
  downloadBlob,
  h,
  renderCard,
  renderEmptyState,
  renderMutedText,
  renderSelect,
  renderWarnings,
  showToast,
} from "./dom.js";
import { renderFootballField } from "./football-field.js";
import { formatAmountInput, formatCount, formatPercent, readAmountInput } from "./format.js";
import { FINANCIAL_INPUTS, getSubject, omitItem, state, updateState } from "./state.js";
import { renderAdjustments, renderPrecedents } from "./valuation-chain.js";
import { BASIS_LABELS, renderModelDetails, renderValuationSummary } from "./valuation-summary.js";

const CURRENCIES = "USD EUR GBP JPY CHF CAD AUD SEK INR CNY".split(" ");
const PRIVATE_DISCOUNTS = [0.1, 0.15, 0.2, 0.25, 0.3];

function buildRequestBody() {
  const subject = getSubject();
  const financials = Object.fromEntries(
    Object.keys(FINANCIAL_INPUTS)
      .filter((field) => state[field])
      .map((field) => [field, Number(state[field])]),
  );
  const shortlist = omitItem(state.approved, subject);
  return {
    company: subject.description ? { ...subject, ...financials, currency: state.currency || "USD" } : subject,
    exclude: state.excludedPeers,
    peers: state.peers && shortlist.length ? shortlist : undefined,
    currency: state.currency || undefined,
    basis: state.basis || undefined,
    statistic: state.statistic || undefined,
    private_discount: Number(state.discount) || undefined,
  };
}

function renderFinancialInput([field, label]) {
  const input = h("input", {
    value: formatAmountInput(state[field]),
    placeholder: "e.g. 12m",
    size: 12,
    "data-key": field,
    onchange: () => {
      const amount = readAmountInput(input);
      if (amount !== undefined) updateState({ [field]: String(amount ?? "") });
    },
  });
  return h("label", { class: "inline-field" }, h("span", {}, label), input);
}

const renderStateSelect = (label, field, options) =>
  renderSelect(label, options, state[field], (value) => updateState({ [field]: value }));

function renderControls() {
  const isDescription = Boolean(getSubject().description);
  const currencies = [...new Set([...CURRENCIES, state.currency])].filter(
    (code) => code && !(isDescription && code === "USD"),
  );
  return [
    isDescription &&
      h("div", { class: "toolbar" }, Object.entries(FINANCIAL_INPUTS).map(renderFinancialInput)),
    h(
      "div",
      { class: "toolbar" },
      renderStateSelect("Currency", "currency", [
        ["", isDescription ? "USD" : "Its own"],
        ...currencies.map((code) => [code, code]),
      ]),
      renderStateSelect("Basis", "basis", [["", "Automatic"], ...Object.entries(BASIS_LABELS)]),
      renderStateSelect("Statistic", "statistic", [
        ["", "Median"],
        ["harmonic_mean", "Harmonic mean"],
      ]),
      renderStateSelect("Private discount", "discount", [
        ["", "None"],
        ...PRIVATE_DISCOUNTS.map((discount) => [String(discount), formatPercent(discount)]),
      ]),
      state.approved.length > 0 &&
        renderStateSelect("Peers", "peers", [
          ["", "Automatic"],
          ["shortlist", "My shortlist"],
        ]),
    ),
  ];
}

function renderDownloadButtons(requestBody, companyName) {
  const downloadComps = (format) =>
    fetchBlob("valuation", { ...requestBody, format }).then(
      (blob) => downloadBlob(blob, `${companyName} comps.${format}`),
      (error) => showToast(error.message),
    );
  return h(
    "div",
    { class: "actions" },
    h("button", { onclick: () => downloadComps("csv") }, "Download CSV"),
    h("button", { class: "primary", onclick: () => downloadComps("xlsx") }, "Download xlsx"),
  );
}

export async function renderValuationView(signal) {
  const requestBody = buildRequestBody();
  // After a 422 the controls stay visible, because one of them may be the cause.
  const captureValidationError = (error) =>
    error.status === 422 ? { validationError: error.message } : Promise.reject(error);
  const [valuation, companyHeader] = await Promise.all([
    postJson("valuation", requestBody, signal).catch(captureValidationError),
    renderCompanyHeader(signal),
  ]);
  if (valuation.validationError) {
    const restoreButton =
      state.excludedPeers.length > 0 &&
      h("button", { onclick: () => updateState({ excludedPeers: [] }) }, "Restore the struck peers");
    return [
      companyHeader,
      renderControls(),
      renderEmptyState("No valuation", valuation.validationError, restoreButton),
    ];
  }
  cacheNames(valuation.comparables);
  return [
    companyHeader,
    renderControls(),
    renderWarnings(valuation.warnings),
    renderValuationSummary(valuation),
    renderAdjustments(valuation),
    renderCard(
      "Football field",
      renderMutedText("Equity value; a multiple's bar spans the peers' quartiles"),
      renderFootballField(valuation),
    ),
    renderCard(
      "Comparables",
      renderDownloadButtons(requestBody, valuation.company.name ?? "Description"),
      renderCompsTable(valuation),
      renderMutedText(
        `${formatCount(valuation.comparables.length, "peer")}. Untick one to strike it out. ` +
          "The statistics are weighted. Greyed multiples are left out; hover to see why.",
      ),
    ),
    renderPrecedents(valuation),
    renderModelDetails(valuation),
  ];
}
