// The entry point: renders the view that the URL fragment selects, with its loading and error states.

import { isApiKeyPersistent, readApiKey, storeApiKey } from "./api.js";
import { cacheNames, getCompanyName } from "./company-names.js";
import { getElement, h, narrowViewport, renderEmptyState, replaceContent } from "./dom.js";
import { updateFilterPanel } from "./filters.js";
import { formatCompanySummary } from "./format.js";
import { renderHomeView } from "./home.js";
import { renderNetworkView } from "./network.js";
import { renderCompetitorsView, renderSimilarView } from "./results.js";
import { invalidateActiveList, loadActiveList } from "./saved-lists.js";
import { renderSearchBox } from "./search-box.js";
import { updateSelectionPanel } from "./selection.js";
import { buildFragment, getSubject, parseFragment, state, stateEvents, updateState } from "./state.js";
import { renderValuationView } from "./valuation.js";

const VIEWS = new Map([
  ["", { label: "Similar", render: renderSimilarView }],
  ["competitors", { label: "Competitors", render: renderCompetitorsView }],
  ["network", { label: "Network", render: renderNetworkView }],
  ["valuation", { label: "Valuation", render: renderValuationView }],
]);
const ERROR_TITLES = {
  0: "No connection",
  401: "A key is needed",
  403: "Not allowed",
  404: "Not found",
  409: "Which one do you mean?",
  422: "That can't be answered",
  429: "Too many requests",
  503: "The service isn't ready",
};
const RESIZE_DELAY_MS = 200;

const viewContainer = getElement("view");
let abortController = new AbortController();
let renderedQueryKey;
let renderedNarrow;

/** Update the tabs and the sidebar. */
function updateLayout() {
  const hasSubject = Boolean(getSubject());
  const tabs = [...VIEWS].map(([view, { label }]) =>
    h(
      "a",
      { href: buildFragment({ view }), "aria-current": view === state.view && "page", "data-key": label },
      label,
    ),
  );
  replaceContent(getElement("tabs"), hasSubject && tabs);
  getElement("sidebar").hidden = getElement("open-sidebar").hidden = !hasSubject && !state.list;
  updateSelectionPanel();
  if (hasSubject) updateFilterPanel();
}

async function renderPage() {
  abortController.abort();
  abortController = new AbortController();
  const { signal } = abortController;
  if (!VIEWS.has(state.view)) state.view = "";
  // Refining a query keeps the previous results visible, dimmed. A new query shows a skeleton.
  const queryKey = JSON.stringify([state.view, state.view ? getSubject() : !getSubject(), state.list]);
  if (queryKey !== renderedQueryKey) {
    const placeholders = Array.from({ length: 5 }, () => h("div"));
    const skeleton = h("div", { class: "skeleton", role: "status", "aria-label": "Loading" }, placeholders);
    replaceContent(viewContainer, skeleton);
    scrollTo(0, 0);
  }
  renderedQueryKey = queryKey;
  renderedNarrow = narrowViewport.matches;
  viewContainer.ariaBusy = "true";
  let content;
  try {
    if (state.list) await loadActiveList(signal).finally(updateLayout);
    else updateLayout();
    content = await (getSubject() ? VIEWS.get(state.view).render(signal) : renderHomeView());
  } catch (error) {
    content = renderError(error);
  }
  if (signal.aborted) return;
  updateLayout(); // The response may have resolved seed names to ids.
  replaceContent(viewContainer, content);
  viewContainer.querySelector(".search input")?.focus();
  viewContainer.ariaBusy = "false";
  const subject = getSubject();
  document.title =
    typeof subject === "string"
      ? `${getCompanyName(subject)} · ${VIEWS.get(state.view).label} · Peerscope`
      : "Peerscope";
}

/** Render a button for each company that may replace the unresolved reference in the request's `field`. */
function renderSuggestions(companies, field) {
  const seedIndex = Number(/^companies\[(\d+)]$/.exec(field)?.[1]);
  const selectCompany = (id) =>
    updateState(
      seedIndex < state.seeds.length ? { seeds: state.seeds.with(seedIndex, id) } : { company: id },
    );
  return h(
    "div",
    { class: "suggestions" },
    companies.map((company) =>
      h(
        "button",
        { onclick: () => selectCompany(company.id) },
        h("b", {}, company.name),
        h("small", {}, formatCompanySummary(company) || company.id),
      ),
    ),
  );
}

function renderError(error) {
  const { matches, suggestions, field, remedy } = error.problem ?? {};
  const candidates = (matches ?? suggestions ?? []).filter((company) => company.id);
  cacheNames(candidates);
  let message = error.message;
  if (error.status === 401) {
    message = readApiKey()
      ? "The key that you entered is unknown or revoked."
      : "Ask your administrator for one.";
  } else if (candidates.length) {
    // `remedy` addresses API callers. The suggestion buttons replace it.
    message = message.replace(remedy, matches ? "" : "Did you mean:");
  }
  const panel = renderEmptyState(
    ERROR_TITLES[error.status] ?? "Something went wrong",
    message,
    candidates.length > 0 && renderSuggestions(candidates, field),
    [401, 403].includes(error.status) &&
      h("button", { class: "primary", onclick: openApiKeyDialog }, "Enter a key"),
    ![401, 404, 409, 422].includes(error.status) && h("button", { onclick: renderPage }, "Try again"),
    history.length > 1 && h("button", { onclick: () => history.back() }, "Go back"),
  );
  panel.role = "alert";
  return panel;
}

function openApiKeyDialog() {
  const { key, persistent } = getElement("key-form").elements;
  key.value = readApiKey();
  persistent.checked = isApiKeyPersistent();
  getElement("key-dialog").showModal();
}

getElement("search").append(renderSearchBox("header-options", "Add a company, or paste a description"));
getElement("open-key").addEventListener("click", openApiKeyDialog);
getElement("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const { key, persistent } = event.target.elements;
  storeApiKey(key.value.trim(), persistent.checked);
  getElement("key-dialog").close();
  invalidateActiveList();
  renderPage();
});
for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
addEventListener("popstate", () => {
  Object.assign(state, parseFragment(location.hash));
  invalidateActiveList();
  renderPage();
});
stateEvents.addEventListener("change", renderPage);
// Printing changes the viewport width and then restores it, which must not trigger a render.
narrowViewport.addEventListener("change", () =>
  setTimeout(() => narrowViewport.matches !== renderedNarrow && renderPage(), RESIZE_DELAY_MS),
);
renderPage();
