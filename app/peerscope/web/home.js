// The home view, shown while there is no seed.

import { loadFacets } from "./api.js";
import { h, renderMutedText } from "./dom.js";
import { formatCount } from "./format.js";
import { addDescriptionSeed, renderSearchBox } from "./search-box.js";

const EXAMPLE_COUNT = 5;
const STEPS = [
  ["Start from what you know", "Add one or more companies, or describe a business that isn't in the data."],
  [
    "Shape the shortlist",
    "Approve or reject each result. The list adapts at once, and says why each one is there.",
  ],
  [
    "Put a range on it",
    "See the comparables behind a valuation, strike out the wrong ones, and take the workbook.",
  ],
];

export async function renderHomeView() {
  const { companies: companyCount, facets } = await loadFacets();
  const findFacet = (column) => facets.find((facet) => facet.column === column);
  const examples = (findFacet("industry") ?? findFacet("sector"))?.values.slice(0, EXAMPLE_COUNT);
  return h(
    "div",
    { class: "home" },
    h("h1", {}, "Find a company's peers, competitors and value"),
    renderMutedText(
      `Search ${formatCount(companyCount, "company", "companies")} by name, or start from a description.`,
    ),
    renderSearchBox("home-options", "Name, domain, ticker or description"),
    h(
      "div",
      { class: "actions" },
      examples?.map(({ value }) =>
        h("button", { class: "pill", onclick: () => addDescriptionSeed(value) }, value),
      ),
    ),
    h(
      "ol",
      { class: "steps" },
      STEPS.map(([title, detail]) => h("li", {}, h("h2", {}, title), renderMutedText(detail))),
    ),
  );
}
