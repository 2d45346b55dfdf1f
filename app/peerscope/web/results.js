// The two ranking views: similar companies and competitors.

import { postJson } from "./api.js";
import { renderCompanyHeader } from "./company-header.js";
import { cacheNames, getCompanyName } from "./company-names.js";
import { exportCsv } from "./csv-export.js";
import { h, renderEmptyState, renderMutedText, renderWarnings, showToast } from "./dom.js";
import { clearFilters } from "./filters.js";
import { formatCount } from "./format.js";
import { renderMarketMap } from "./market-map.js";
import { renderResultRow, renderShortcutHelp } from "./result-row.js";
import { getSubject, listSeeds, MAX_SEEDS, replaceState, state, updateState } from "./state.js";

const PAGE_SIZE = 25;
const MAX_RESULTS = 500;
const MAX_UNLIKE = 1000;

const getResultLimit = () => Math.min(Math.max(parseInt(state.k) || PAGE_SIZE, 1), MAX_RESULTS);

const buildSearchOptions = () => ({
  k: getResultLimit(),
  filter: state.filter,
  include_unknown: Boolean(state.unknown),
  exclude: [...state.approved, ...state.rejected],
  explain: true,
});

export async function renderSimilarView(signal) {
  // Approved companies are also seeds. Above MAX_SEEDS, the most recent ones have priority.
  const companies = [...listSeeds(), ...state.approved.toReversed()].slice(0, MAX_SEEDS);
  if (!companies.length) companies.push(getSubject());
  const unlike = state.rejected.slice(-MAX_UNLIKE);
  const response = await postJson("similar", { companies, unlike, ...buildSearchOptions() }, signal);
  cacheNames(response.seeds);
  // The URL may identify seeds by name or domain, but the other views need ids.
  const seedIds = response.seeds.slice(0, state.seeds.length).map(({ id }) => id);
  if (!signal.aborted && seedIds.some((id, index) => id !== state.seeds[index])) {
    replaceState({ seeds: [...new Set(seedIds)] });
  }
  const firstSeedName = companies[0].description ? "your description" : response.seeds[0].name;
  const titleSuffix = companies.length > 1 ? ` and ${companies.length - 1} more` : "";
  const title = h("h1", {}, `Companies like ${firstSeedName}${titleSuffix}`);
  return renderRanking(title, response, companies, signal);
}

export async function renderCompetitorsView(signal) {
  const company = getSubject();
  const [response, companyHeader] = await Promise.all([
    postJson("competitors", { company, ...buildSearchOptions() }, signal),
    renderCompanyHeader(signal),
  ]);
  return [companyHeader, renderRanking(h("h2", {}, "Likely competitors"), response, [company], signal)];
}

/** With several seeds, a warning starts with a seed's id or request index. Replace that with its name. */
const formatWarning = (warning) =>
  warning.replace(/^companies\[\d+]:/, "Your description:").replace(/^\S+(?=: )/, getCompanyName);

function renderRankingHeader(title, { results, excluded_unknown: unknownCount }) {
  const unknownText = formatCount(unknownCount ?? 0, "company was", "companies were");
  const summary = renderMutedText(
    results.length > 0 && `${formatCount(results.length, "result")}, best first.`,
    unknownCount > 0 && ` ${unknownText} left out because a filtered value is unknown.`,
  );
  const downloadCsv = () => exportCsv(results).catch((error) => showToast(error.message));
  return h(
    "header",
    { class: "results-header" },
    h("div", {}, title, summary),
    h("button", { onclick: downloadCsv }, "Download CSV"),
  );
}

function renderNoResults() {
  if (!Object.keys(state.filter).length) {
    return renderEmptyState("No results", "Every other company has been judged already.");
  }
  const clearButton = h("button", { onclick: clearFilters }, "Clear the filters");
  return renderEmptyState("No results", "No company passes these filters.", clearButton);
}

function renderResults(results, seeds, signal) {
  const limit = getResultLimit();
  const hasMore = results.length === limit && limit < MAX_RESULTS;
  const loadMore = () => updateState({ k: String(getResultLimit() + PAGE_SIZE) });
  return h(
    "div",
    { class: "results-layout" },
    h(
      "div",
      {},
      h("ol", { class: "results card", "aria-label": "Results" }, results.map(renderResultRow)),
      hasMore && h("button", { class: "load-more", "data-key": "load-more", onclick: loadMore }, "Show more"),
    ),
    h("div", { class: "map-panel" }, renderMarketMap(seeds, results, signal), renderShortcutHelp()),
  );
}

function renderRanking(title, response, seeds, signal) {
  const { results, warnings } = response;
  cacheNames(results);
  return [
    renderRankingHeader(title, response),
    renderWarnings(warnings.map(formatWarning)),
    results.length ? renderResults(results, seeds, signal) : renderNoResults(),
  ];
}
