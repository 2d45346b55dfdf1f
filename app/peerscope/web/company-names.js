// A cache of company names by id. The URL fragment holds only ids.

import { encodeUrl, getJson } from "./api.js";
import { h } from "./dom.js";

const namesById = new Map();
const lookupsById = new Map();

export function cacheNames(companies) {
  for (const { id, name } of companies) if (id && name) namesById.set(id, name);
}

/** Return the cached name, or `id` if there is none. */
export const getCompanyName = (id) => namesById.get(id) ?? id;

async function fetchName(id) {
  try {
    cacheNames([await getJson(encodeUrl`companies/${id}`)]);
  } catch {
    // The id stays visible, and the view's own request reports the error.
  }
}

/** Render an element that shows `id` until the name has loaded. */
export function renderCompanyName(id, tag = "span", attributes = {}) {
  const element = h(tag, attributes, getCompanyName(id));
  if (!namesById.has(id)) {
    if (!lookupsById.has(id)) lookupsById.set(id, fetchName(id));
    lookupsById.get(id).then(() => (element.textContent = getCompanyName(id)));
  }
  return element;
}
