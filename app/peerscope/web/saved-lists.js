// Saved lists and their dialogs. Changes to the active list's seeds, verdicts and filter are autosaved.

import { encodeUrl, getJson, postJson, requestJson } from "./api.js";
import { cacheNames, getCompanyName } from "./company-names.js";
import { getElement, h, renderMutedText, replaceContent, showToast } from "./dom.js";
import { formatCount } from "./format.js";
import { state, stateEvents, updateState } from "./state.js";

const MAX_CONFLICT_RETRIES = 3;

const saveForm = getElement("save-form");
let cachedList = null;
let saveQueue = Promise.resolve(); // Serializes the saves, so that they are applied in order.

export const getActiveList = () => (cachedList?.id === state.list ? cachedList : null);

/** Drop the cached list, so that the next render fetches it again. */
export function invalidateActiveList() {
  cachedList = null;
}

const buildVerdictMap = ({ approved, rejected }) =>
  new Map([...approved.map((id) => [id, "approved"]), ...rejected.map((id) => [id, "rejected"])]);

const selectIdsByVerdict = ({ verdicts }, verdict) =>
  Object.keys(verdicts).filter((id) => verdicts[id] === verdict);

export async function loadActiveList(signal) {
  if (getActiveList()) return;
  // Cleared first: if the request fails, for example under another API key, no list data may stay visible.
  Object.assign(state, { seeds: [], approved: [], rejected: [], filter: {} });
  await saveQueue;
  cachedList = await getJson(encodeUrl`lists/${state.list}`, signal);
  if (cachedList.warnings) showToast(cachedList.warnings.join(" "));
  cacheNames(Object.entries(cachedList.names).map(([id, name]) => ({ id, name })));
  Object.assign(state, {
    seeds: cachedList.seeds,
    approved: selectIdsByVerdict(cachedList, "approved"),
    rejected: selectIdsByVerdict(cachedList, "rejected"),
    filter: cachedList.filter ?? {},
  });
}

/** Apply `patch` to the server's current version of a list, which may have other users' verdicts. */
async function patchList(id, patch) {
  const url = encodeUrl`lists/${id}`;
  for (let attempt = 0; ; attempt++) {
    const { name, seeds, verdicts, filter, shared, etag } = await getJson(url);
    const body = { name, seeds, verdicts, filter, shared, ...patch };
    try {
      return await requestJson("PUT", url, body, undefined, { "If-Match": etag });
    } catch (error) {
      if (error.status !== 412 || attempt === MAX_CONFLICT_RETRIES) throw error;
    }
  }
}

async function fetchAllLists() {
  let page = await getJson("lists");
  const lists = page.results;
  while (page.next_cursor) {
    page = await getJson(encodeUrl`lists?cursor=${page.next_cursor}`);
    lists.push(...page.results);
  }
  return lists;
}

async function saveChanges(previousState, nextState) {
  const previousVerdicts = buildVerdictMap(previousState);
  const nextVerdicts = buildVerdictMap(nextState);
  for (const id of new Set(previousVerdicts.keys()).union(nextVerdicts)) {
    const verdict = nextVerdicts.get(id);
    if (verdict === previousVerdicts.get(id)) continue;
    const url = encodeUrl`lists/${nextState.list}/verdicts/${id}`;
    await (verdict ? requestJson("PUT", url, { verdict }) : requestJson("DELETE", url));
  }
  const changedFields = ["seeds", "filter"].filter((field) => previousState[field] !== nextState[field]);
  if (changedFields.length) {
    const patch = Object.fromEntries(changedFields.map((field) => [field, nextState[field]]));
    await patchList(nextState.list, patch);
  }
}

stateEvents.addEventListener("change", ({ detail: previousState }) => {
  if (!getActiveList() || previousState.list !== state.list) return;
  const nextState = { ...state };
  saveQueue = saveQueue
    .then(() => saveChanges(previousState, nextState))
    .catch((error) => {
      showToast(`That change wasn't saved. ${error.message}`);
      invalidateActiveList();
      updateState({});
    });
});

export function openSaveDialog() {
  const { name, shared } = saveForm.elements;
  name.value = getActiveList()?.name ?? (state.seeds.length ? `Like ${getCompanyName(state.seeds[0])}` : "");
  shared.checked = getActiveList()?.shared ?? false;
  saveForm.querySelector(".error").textContent = "";
  getElement("save-dialog").showModal();
  name.select();
}

saveForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  const metadata = { name: saveForm.elements.name.value.trim(), shared: saveForm.elements.shared.checked };
  const content = {
    seeds: state.seeds,
    verdicts: Object.fromEntries(buildVerdictMap(state)),
    filter: state.filter,
  };
  event.submitter.disabled = true;
  try {
    await saveQueue;
    cachedList = await (getActiveList()
      ? patchList(state.list, metadata)
      : postJson("lists", { ...metadata, ...content }));
    getElement("save-dialog").close();
    updateState({ list: cachedList.id });
    showToast(`Saved “${cachedList.name}”.`);
  } catch (error) {
    saveForm.querySelector(".error").textContent = error.message;
  } finally {
    event.submitter.disabled = false;
  }
});

async function deleteList(id) {
  await requestJson("DELETE", encodeUrl`lists/${id}`);
  if (id === state.list) updateState({ list: "" });
}

function renderListRow(list) {
  const confirmDeletion = () => {
    if (confirm(`Delete “${list.name}” for your whole workspace?`)) refreshLists(deleteList(list.id));
  };
  const closeDialog = () => getElement("lists-dialog").close();
  const summary = [
    formatCount(list.seeds.length, "seed"),
    `${selectIdsByVerdict(list, "approved").length} shortlisted`,
    list.shared && "verdicts shared",
  ];
  return h(
    "li",
    {},
    h(
      "div",
      {},
      h("a", { href: encodeUrl`#list=${list.id}`, onclick: closeDialog }, list.name),
      renderMutedText(summary.filter(Boolean).join(" · ")),
    ),
    h(
      "button",
      { class: "borderless", "aria-label": `Delete ${list.name}`, onclick: confirmDeletion },
      "Delete",
    ),
  );
}

/** Reload the dialog's lists once `pendingWrite` has completed. */
async function refreshLists(pendingWrite) {
  const container = getElement("lists");
  replaceContent(container, renderMutedText("Loading…"));
  try {
    await pendingWrite;
    const results = await fetchAllLists();
    replaceContent(
      container,
      results.length
        ? h("ul", {}, results.map(renderListRow))
        : renderMutedText("Your workspace has no lists yet. Start a search, then choose Save list."),
    );
  } catch (error) {
    replaceContent(container, h("p", { class: "error", role: "alert" }, error.message));
  }
}

getElement("open-lists").addEventListener("click", () => {
  getElement("lists-dialog").showModal();
  refreshLists(saveQueue);
});
