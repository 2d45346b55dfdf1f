// The sidebar's filter panel, with one control for each facet.

import { loadFacets } from "./api.js";
import { getElement, h, renderCheckbox, renderMutedText, replaceContent } from "./dom.js";
import {
  formatAmountInput,
  formatCompactNumber,
  formatCountry,
  formatLabel,
  readAmountInput,
} from "./format.js";
import { omitItem, state, updateState } from "./state.js";

const PRIMARY_COLUMNS = ["country", "sector", "industry", "employees", "founded_year", "revenue", "status"];
const MAX_VALUES_WITHOUT_SEARCH = 8;

const expandedSections = new Set();
let renderedKey;

export const clearFilters = () => updateState({ filter: {}, unknown: "" });

/** Set the filter on `column` to `condition`: an array of values or a range. An empty one removes it. */
function setCondition(column, condition) {
  const { [column]: _, ...otherConditions } = state.filter;
  const filter = Object.keys(condition).length
    ? { ...otherConditions, [column]: condition }
    : otherConditions;
  updateState({ filter, k: "" });
}

function renderCategoryFilter({ column, values }) {
  const selectedValues = [state.filter[column] ?? []].flat();
  const countsByValue = new Map([
    ...selectedValues.map((value) => [value, null]),
    ...values.map(({ value, count }) => [value, count]),
  ]);
  const checkboxes = [...countsByValue].map(([value, count]) =>
    renderCheckbox(
      [
        h("span", {}, column === "country" ? formatCountry(value) : String(value)),
        count && h("small", {}, formatCompactNumber(count)),
      ],
      selectedValues.includes(value),
      (checked) =>
        setCondition(column, checked ? [...selectedValues, value] : omitItem(selectedValues, value)),
      { "data-key": `${column}=${value}` },
    ),
  );
  const searchInput = h("input", {
    "aria-label": `Find in ${formatLabel(column)}`,
    "data-key": column,
    placeholder: "Find…",
    oninput: () => {
      const query = searchInput.value.toLowerCase();
      for (const checkbox of checkboxes) {
        checkbox.hidden = !checkbox.textContent.toLowerCase().includes(query);
      }
    },
    // A facet lists only its most frequent values, so Enter falls back to the input text if none matches.
    onkeydown: ({ key }) => {
      const text = searchInput.value.trim();
      if (key !== "Enter" || !text) return;
      const firstMatch = checkboxes.find((checkbox) => !checkbox.hidden);
      if (firstMatch) firstMatch.click();
      else setCondition(column, [...selectedValues, text]);
    },
  });
  return [
    checkboxes.length > MAX_VALUES_WITHOUT_SEARCH && searchInput,
    h("div", { class: "facet-values" }, checkboxes),
  ];
}

function renderRangeFilter(facet) {
  const { column } = facet;
  const renderBound = (bound, label) =>
    h("input", {
      value: formatAmountInput(state.filter[column]?.[bound]),
      placeholder: column === "founded_year" ? facet[bound] : formatCompactNumber(facet[bound]),
      "aria-label": `${formatLabel(column)} ${label}`,
      "data-key": `${column}.${bound}`,
      onchange: ({ target }) => {
        const amount = readAmountInput(target);
        if (amount === undefined) return;
        const { [bound]: _, ...otherBound } = state.filter[column] ?? {};
        const range = amount === null ? otherBound : { ...otherBound, [bound]: amount };
        // Deferred until Tab has moved the focus, so that the render restores it to the right input.
        setTimeout(setCondition, 0, column, range);
      },
    });
  return h("div", { class: "range" }, renderBound("min", "from"), "to", renderBound("max", "up to"));
}

function renderCollapsibleSection(key, title, isActive, content) {
  if (isActive) expandedSections.add(key);
  const ontoggle = ({ target }) => (target.open ? expandedSections.add(key) : expandedSections.delete(key));
  const summary = h("summary", { "data-key": `section ${key}` }, title, isActive && h("i", { class: "dot" }));
  return h("details", { open: expandedSections.has(key), ontoggle }, summary, content);
}

function renderFacet(facet) {
  const title = formatLabel(facet.column) + (facet.currency ? ` (${facet.currency})` : "");
  const content = facet.kind === "category" ? renderCategoryFilter(facet) : renderRangeFilter(facet);
  return renderCollapsibleSection(facet.column, title, facet.column in state.filter, content);
}

export async function updateFilterPanel() {
  const panel = getElement("filters");
  panel.hidden = !["", "competitors"].includes(state.view);
  const { facets } = await loadFacets().catch(() => ({}));
  const key = JSON.stringify([state.filter, state.unknown, Boolean(facets)]);
  if (key === renderedKey) return;
  renderedKey = key;
  if (!facets) return replaceContent(panel, renderMutedText("The filters couldn't be loaded."));
  const primaryFacets = PRIMARY_COLUMNS.flatMap((column) =>
    facets.filter((facet) => facet.column === column),
  );
  const otherFacets = facets.filter((facet) => !primaryFacets.includes(facet));
  const hasFilter = Object.keys(state.filter).length > 0;
  replaceContent(
    panel,
    h("h2", {}, "Filters", hasFilter && h("button", { class: "link", onclick: clearFilters }, "Clear")),
    primaryFacets.map(renderFacet),
    otherFacets.length > 0 &&
      renderCollapsibleSection(
        "",
        "More columns",
        otherFacets.some(({ column }) => column in state.filter),
        otherFacets.map(renderFacet),
      ),
    hasFilter &&
      renderCheckbox(
        "Keep companies where this is unknown",
        Boolean(state.unknown),
        (checked) => updateState({ unknown: checked ? "1" : "" }),
        { "data-key": "unknown" },
      ),
  );
}
