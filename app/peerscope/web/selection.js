// The sidebar's selection panel: seeds, verdicts and the active saved list.

import { getCompanyName, renderCompanyName } from "./company-names.js";
import { getElement, h, renderMutedText, replaceContent } from "./dom.js";
import { formatCount, truncateText } from "./format.js";
import { getActiveList, openSaveDialog } from "./saved-lists.js";
import { buildFragment, buildSubjectPatch, listSeeds, omitItem, state, updateState } from "./state.js";

const MAX_CHIPS_PER_FIELD = 200;

// On narrow viewports this button expands and collapses the sidebar.
const sidebarToggle = getElement("open-sidebar");
sidebarToggle.addEventListener("click", () => {
  sidebarToggle.ariaExpanded = String(sidebarToggle.ariaExpanded !== "true");
});

/** Render one removable `item` of the array `state[field]`. */
function renderChip(field, item) {
  const isDescription = field === "descriptions";
  const label = isDescription
    ? h("span", { title: item }, `“${truncateText(item, 90)}”`)
    : renderCompanyName(item, "a", {
        href: buildFragment(buildSubjectPatch(item, state.view || "competitors")),
      });
  const removeItem = () =>
    updateState({
      [field]: omitItem(state[field], item),
      ...(item === state.company && buildSubjectPatch("")),
    });
  const itemName = isDescription ? "the description" : getCompanyName(item);
  return h(
    "li",
    { class: `chip ${field}` },
    label,
    h("button", { "aria-label": `Remove ${itemName}`, onclick: removeItem }, "×"),
  );
}

/** Render the items of the state `fields`. An empty section is omitted unless it has `emptyText`. */
function renderChipSection(title, fields, emptyText) {
  const itemCount = fields.reduce((sum, field) => sum + state[field].length, 0);
  if (!itemCount && !emptyText) return null;
  const chips = fields.flatMap((field) =>
    state[field].slice(-MAX_CHIPS_PER_FIELD).map((item) => renderChip(field, item)),
  );
  return h(
    "section",
    { "aria-label": title },
    h("h2", {}, title, h("span", { class: "item-count" }, itemCount)),
    itemCount ? h("ul", { class: "chips" }, chips) : renderMutedText(emptyText),
    itemCount > chips.length && renderMutedText(`The latest ${chips.length} are shown.`),
  );
}

export function updateSelectionPanel() {
  const list = getActiveList();
  sidebarToggle.textContent = [
    formatCount(listSeeds().length, "seed"),
    `${state.approved.length} shortlisted`,
    formatCount(Object.keys(state.filter).length, "filter"),
  ].join(" · ");
  replaceContent(
    getElement("selection"),
    h(
      "div",
      { class: "list-name" },
      h(
        "div",
        {},
        h("b", {}, list?.name ?? "New list"),
        renderMutedText(list ? `Saved · ${list.shared ? "verdicts shared" : "private"}` : "Not saved"),
      ),
      h("button", { onclick: openSaveDialog, "data-key": "save" }, list ? "Edit" : "Save list"),
    ),
    renderChipSection("Seeds", ["seeds", "descriptions"], "Add a company with the search box."),
    renderChipSection(
      "Shortlist",
      ["approved"],
      "Companies that you approve gather here, and steer the results.",
    ),
    renderChipSection("Rejected", ["rejected"]),
  );
}
