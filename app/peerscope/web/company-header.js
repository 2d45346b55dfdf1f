// The header of the single-company views, and the badges that result rows also use.

import { encodeUrl, getJson } from "./api.js";
import { cacheNames } from "./company-names.js";
import { h, renderMutedText } from "./dom.js";
import { formatCompactNumber, formatCompanySummary, formatLabel, truncateText } from "./format.js";
import { buildSeedPatch, getSubject, state, updateState } from "./state.js";

const MAX_DESCRIPTION_LENGTH = 420;
const FINANCIAL_LABELS = {
  revenue: "Revenue",
  ebitda: "EBITDA",
  net_income: "Net income",
  funding_total: "Raised",
};

function renderStatusBadge({ status, acquirer }) {
  if (acquirer) return h("span", { class: "badge" }, `Acquired by ${acquirer}`);
  const isNotable = status && !/^(operating|active)$/i.test(status);
  return isNotable && h("span", { class: "badge" }, formatLabel(status));
}

export const renderBadges = (company) => [
  company.private === true && h("span", { class: "badge known" }, "Private data"),
  renderStatusBadge(company),
];

/** Render a link whose scheme is always http or https, whatever scheme `website` has. */
function renderWebsiteLink(website) {
  const href = /^https?:\/\//i.test(website) ? website : `https://${website}`;
  const url = website && URL.parse(href);
  return url && h("a", { href, target: "_blank", rel: "noopener noreferrer" }, url.hostname);
}

const renderDescription = ({ description }) =>
  description && h("p", {}, truncateText(description, MAX_DESCRIPTION_LENGTH));

export async function renderCompanyHeader(signal) {
  const subject = getSubject();
  if (subject.description) {
    const content = h("div", {}, h("h1", {}, "Your description"), renderDescription(subject));
    return h("header", { class: "company-header" }, content);
  }
  const company = await getJson(encodeUrl`companies/${subject}`, signal);
  cacheNames([company]);
  const financials = Object.entries(FINANCIAL_LABELS).filter(([column]) => company[column] != null);
  const summary = formatCompanySummary(company);
  const websiteLink = renderWebsiteLink(company.website);
  const addSeed = () => updateState({ ...buildSeedPatch(company.id), view: "" });
  return h(
    "header",
    { class: "company-header" },
    h(
      "div",
      {},
      h("h1", {}, company.name ?? company.id, renderBadges(company)),
      renderMutedText(summary, websiteLink && summary && " · ", websiteLink),
      renderDescription(company),
    ),
    h(
      "dl",
      {},
      financials.map(([column, label]) =>
        h("div", {}, h("dt", {}, label), h("dd", {}, formatCompactNumber(company[column], company.currency))),
      ),
    ),
    !state.seeds.includes(company.id) && h("button", { onclick: addSeed }, "Add as a seed"),
  );
}
