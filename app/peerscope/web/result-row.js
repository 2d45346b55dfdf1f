// A result row: its score, reasons, verdict buttons and keyboard shortcuts.

import { renderBadges } from "./company-header.js";
import { getCompanyName } from "./company-names.js";
import { h, renderMutedText, showToast } from "./dom.js";
import { formatCompanySummary } from "./format.js";
import { buildFragment, buildSeedPatch, buildSubjectPatch, buildVerdictPatch, updateState } from "./state.js";

const SHORTCUTS = { J: "next", K: "previous", A: "approve", R: "reject", S: "seed", V: "value" };

function applyVerdict(result, verdict, row) {
  // The row is removed optimistically. Its neighbor inherits `data-key`, so the focus survives the render.
  const neighbor = row.nextElementSibling ?? row.previousElementSibling;
  if (neighbor && row.contains(document.activeElement)) {
    neighbor.dataset.key = row.dataset.key;
    neighbor.focus({ preventScroll: true });
  }
  row.remove();
  updateState(buildVerdictPatch(result.id, verdict));
  const undoAction = { label: "Undo", run: () => updateState(buildVerdictPatch(result.id, null)) };
  showToast(`${result.name} ${verdict === "approved" ? "is on the shortlist" : "was rejected"}.`, undoAction);
}

/**
 * Render a reason such as "Investors in both: A, B." with its prefix emphasized.
 * The text is split only if `items` follow the colon: a link reason holds names, which may contain one.
 */
function renderReason({ kind, text, items }) {
  const prefix = text.slice(0, text.indexOf(": ") + 1);
  const isItemList = prefix && text.startsWith(`${prefix} ${items[0]}`);
  const detail = text.slice(isItemList ? prefix.length : 0).replace(/\.$/, "");
  return h("li", { "data-kind": kind }, isItemList && h("span", {}, prefix.slice(0, -1)), detail);
}

export function renderResultRow(result, index) {
  const { id, name, score, reasons, matched_seed: matchedSeed } = result;
  const renderViewLink = (view, label, shortcut) =>
    h("a", { href: buildFragment(buildSubjectPatch(id, view)), "data-shortcut": shortcut }, label);
  const renderVerdictButton = (verdict, label, icon) =>
    h(
      "button",
      {
        class: verdict,
        title: label,
        "aria-label": `${label} ${name}`,
        "data-shortcut": label[0],
        onclick: () => applyVerdict(result, verdict, row),
      },
      icon,
    );
  const addSeed = () => updateState({ ...buildSeedPatch(id), view: "" });
  const matchedSeedName = matchedSeed?.startsWith("companies[")
    ? "your description"
    : getCompanyName(matchedSeed);
  const row = h(
    "li",
    {
      class: result.description ? "result" : "result no-description",
      tabindex: -1,
      "data-id": id,
      "data-key": `result ${index}`,
    },
    h(
      "div",
      { class: "score", title: "Score, from 0 to 100" },
      h("b", {}, Math.round(score * 100)),
      h("meter", { value: score, "aria-label": "Score" }),
    ),
    h(
      "div",
      {},
      h(
        "h3",
        {},
        renderViewLink("competitors", name),
        result.known && h("span", { class: "badge known" }, "Known competitor"),
        renderBadges(result),
        matchedSeed && h("small", {}, `Closest to ${matchedSeedName}`),
      ),
      renderMutedText(formatCompanySummary(result)),
      result.description && h("p", {}, result.description),
    ),
    h(
      "div",
      { class: "controls" },
      h(
        "div",
        { class: "verdicts" },
        renderVerdictButton("approved", "Approve", "✓"),
        renderVerdictButton("rejected", "Reject", "✕"),
      ),
      h("button", { class: "link", "data-shortcut": "S", onclick: addSeed }, "Add as seed"),
      renderViewLink("network", "Network"),
      renderViewLink("valuation", "Valuation", "V"),
    ),
    h("ul", { class: "reasons", "aria-label": "Reasons" }, reasons?.map(renderReason)),
  );
  return row;
}

export const renderShortcutHelp = () =>
  h(
    "p",
    { class: "shortcuts muted" },
    Object.entries(SHORTCUTS).map(([key, action]) => h("span", {}, h("kbd", {}, key), ` ${action}`)),
  );

addEventListener("keydown", (event) => {
  const isEditing = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (isEditing || event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.closest(".result");
  const key = event.key.toUpperCase();
  const offset = { J: 1, K: -1, ...(row && { ARROWDOWN: 1, ARROWUP: -1 }) }[key];
  if (offset) {
    const rows = [...document.querySelectorAll(".result")];
    rows[Math.max(rows.indexOf(row) + offset, 0)]?.focus();
    event.preventDefault();
  } else if (/^[A-Z]$/.test(key) && !event.repeat) {
    row?.querySelector(`[data-shortcut="${key}"]`)?.click();
  }
});
