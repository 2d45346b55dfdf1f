// The application state. It is serialized in the URL fragment, which browsers do not send to servers,
// so a view can be linked without its query reaching any access log.

export const MAX_SEEDS = 50;
/** The financials that can be entered for a described company, with their labels. */
export const FINANCIAL_INPUTS = { revenue: "Revenue", ebitda: "EBITDA", debt: "Debt", cash: "Cash" };

/** Array-valued state fields, with the repeated URL parameter of each. */
const ARRAY_PARAMETERS = {
  seeds: "seed",
  descriptions: "text",
  approved: "yes",
  rejected: "no",
  excludedPeers: "strike",
};
/** String-valued state fields. Each is also the name of its URL parameter. */
const STRING_PARAMETERS = [
  ...["view", "company", "list", "unknown", "k", "depth"],
  ...["currency", "basis", "statistic", "discount", "peers"],
  ...Object.keys(FINANCIAL_INPUTS),
];
/** While a saved list is open, these fields come from the list and are omitted from the URL. */
const SAVED_LIST_FIELDS = new Set(["seeds", "approved", "rejected", "filter"]);
const EMPTY_FINANCIALS = Object.fromEntries(Object.keys(FINANCIAL_INPUTS).map((name) => [name, ""]));

function parseFilter(json) {
  try {
    return { ...JSON.parse(json) };
  } catch {
    return {};
  }
}

export function parseFragment(fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  const readUnique = (parameter) => [...new Set(parameters.getAll(parameter).filter(Boolean))];
  return Object.fromEntries([
    ...Object.entries(ARRAY_PARAMETERS).map(([field, parameter]) => [field, readUnique(parameter)]),
    ...STRING_PARAMETERS.map((field) => [field, parameters.get(field) ?? ""]),
    ["filter", parseFilter(parameters.get("filter"))],
  ]);
}

export const state = parseFragment(location.hash);

/** Dispatches `change`, with the previous state as its `detail`. */
export const stateEvents = new EventTarget();

/** Serialize the current state, with `patch` applied, as a URL fragment. */
export function buildFragment(patch = {}) {
  const nextState = { ...state, ...patch };
  const parameters = new URLSearchParams();
  for (const [field, value] of Object.entries(nextState)) {
    if (nextState.list && SAVED_LIST_FIELDS.has(field)) continue;
    if (field in ARRAY_PARAMETERS) {
      for (const item of value) parameters.append(ARRAY_PARAMETERS[field], item);
    } else if (field === "filter") {
      if (Object.keys(value).length) parameters.set(field, JSON.stringify(value));
    } else if (value) {
      parameters.set(field, value);
    }
  }
  return `#${parameters}`;
}

/** Apply `patch`, push a history entry and dispatch `change`. */
export function updateState(patch) {
  const previousState = { ...state };
  Object.assign(state, patch);
  const fragment = buildFragment();
  if (fragment !== location.hash) history.pushState(null, "", fragment);
  stateEvents.dispatchEvent(new CustomEvent("change", { detail: previousState }));
}

/** Apply `patch` and replace the current history entry, without dispatching `change`. */
export function replaceState(patch) {
  Object.assign(state, patch);
  history.replaceState(null, "", buildFragment());
}

export const omitItem = (items, item) => items.filter((other) => other !== item);

/** Build the patch that opens `view` for `company`, and resets the previous company's inputs. */
export const buildSubjectPatch = (company, view = state.view) => ({
  view,
  company,
  ...(company !== state.company && { excludedPeers: [], ...EMPTY_FINANCIALS }),
});

/** Build the patch that sets a company's `verdict` to "approved", "rejected" or null. */
export function buildVerdictPatch(id, verdict) {
  const patch = { approved: omitItem(state.approved, id), rejected: omitItem(state.rejected, id) };
  if (verdict) patch[verdict].push(id);
  return patch;
}

/** Build the patch that adds a company as a seed. */
export const buildSeedPatch = (id) => ({
  ...buildVerdictPatch(id, null),
  ...buildSubjectPatch(""),
  seeds: [...omitItem(state.seeds, id), id],
});

export const listSeeds = () => [
  ...state.seeds,
  ...state.descriptions.map((description) => ({ description })),
];

/** Return the subject of the competitors, network and valuation views: an id or `{ description }`. */
export const getSubject = () => state.company || (listSeeds()[0] ?? state.approved[0]);
