// The search combobox: autocompletes company names, and offers the input text as a description.

import { encodeUrl, getJson } from "./api.js";
import { cacheNames } from "./company-names.js";
import { h, replaceContent, showToast } from "./dom.js";
import { formatCompanySummary, truncateText } from "./format.js";
import {
  buildSeedPatch,
  buildSubjectPatch,
  listSeeds,
  MAX_SEEDS,
  omitItem,
  state,
  updateState,
} from "./state.js";

const MAX_NAME_LENGTH = 80;
const DEBOUNCE_MS = 80;

function applySeedPatch(patch) {
  if (listSeeds().length >= MAX_SEEDS) showToast(`A search takes ${MAX_SEEDS} seeds at most.`);
  else updateState(patch);
}

export const addDescriptionSeed = (text) =>
  applySeedPatch({
    ...buildSubjectPatch("", ""),
    descriptions: [...omitItem(state.descriptions, text), text],
  });

// In a single-company view, the new seed also becomes the subject.
const addCompanySeed = (id) =>
  applySeedPatch({ ...buildSeedPatch(id), ...(state.view && buildSubjectPatch(id)) });

/** Fetch the options for `text`. Only an `isUnambiguous` option may be selected before it is displayed. */
async function fetchOptions(text, signal) {
  const descriptionOption = {
    title: "Use as a description",
    detail: `“${truncateText(text, 70)}”`,
    onSelect: () => addDescriptionSeed(text),
    isUnambiguous: true,
  };
  if (text.length > MAX_NAME_LENGTH) return { options: [descriptionOption] };
  await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
  try {
    const { results } = await getJson(encodeUrl`companies?k=7&q=${text}`, signal);
    cacheNames(results);
    const exactMatches = results.filter(({ id, name }) =>
      [id, name].some((label) => label?.toLowerCase() === text.toLowerCase()),
    );
    const companyOptions = results.map((company) => ({
      title: company.name,
      detail: formatCompanySummary(company),
      onSelect: () => addCompanySeed(company.id),
      isUnambiguous: exactMatches.length === 1 && exactMatches[0] === company,
    }));
    return {
      options: [...companyOptions, descriptionOption],
      message: !results.length && "No company has that name.",
    };
  } catch (error) {
    return { options: [{ ...descriptionOption, isUnambiguous: false }], message: error.message };
  }
}

export function renderSearchBox(listboxId, placeholder) {
  let options = [];
  let activeIndex = 0;
  let abortController = new AbortController();
  let pendingUpdate = null; // Resolves to true once the options are displayed, or to false if aborted.

  function showOptions(newOptions, message) {
    options = newOptions;
    const items = options.map((option, index) =>
      h(
        "li",
        { id: `${listboxId}-${index}`, role: "option", onclick: () => selectOption(option) },
        h("b", {}, option.title),
        h("span", {}, option.detail),
      ),
    );
    replaceContent(listbox, message && h("li", { class: "muted", role: "presentation" }, message), items);
    listbox.hidden = !options.length;
    input.ariaExpanded = String(!listbox.hidden);
    highlightOption(0);
  }

  function highlightOption(index) {
    input.removeAttribute("aria-activedescendant");
    if (!options.length) return;
    activeIndex = (index + options.length) % options.length;
    for (const [itemIndex, item] of listbox.querySelectorAll("[role=option]").entries()) {
      item.ariaSelected = String(itemIndex === activeIndex);
    }
    input.setAttribute("aria-activedescendant", `${listboxId}-${activeIndex}`);
  }

  function closeListbox() {
    abortController.abort();
    pendingUpdate = null;
    showOptions([]);
  }

  function selectOption(option) {
    input.value = "";
    closeListbox();
    option.onSelect();
  }

  function updateOptions() {
    const text = input.value.trim();
    if (!text) return closeListbox();
    abortController.abort();
    abortController = new AbortController();
    const { signal } = abortController;
    pendingUpdate = fetchOptions(text, signal).then(({ options, message }) => {
      if (signal.aborted) return false;
      pendingUpdate = null;
      showOptions(options, message);
      return true;
    });
  }

  async function handleKeydown(event) {
    if (event.isComposing) return;
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (offset && options.length) {
      event.preventDefault();
      highlightOption(activeIndex + offset);
    } else if (event.key === "Escape") {
      if (listbox.hidden) input.blur();
      closeListbox();
    } else if (event.key === "Enter") {
      // While an update is pending the user has not seen the options, so a fuzzy match is only displayed.
      const option = pendingUpdate
        ? (await pendingUpdate) && options[0].isUnambiguous && options[0]
        : options[activeIndex];
      if (option) selectOption(option);
    }
  }

  const input = h("input", {
    role: "combobox",
    "aria-label": "Search for a company, or paste a description",
    "aria-controls": listboxId,
    "aria-expanded": "false",
    "aria-autocomplete": "list",
    autocomplete: "off",
    spellcheck: "false",
    placeholder,
    oninput: updateOptions,
    onfocus: updateOptions,
    onblur: closeListbox,
    onkeydown: handleKeydown,
  });
  const listbox = h("ul", {
    id: listboxId,
    role: "listbox",
    "aria-label": "Matches",
    hidden: true,
    onmousedown: (event) => event.preventDefault(), // Otherwise the input blurs before the click event.
  });
  const shortcutHint = h("kbd", { "aria-hidden": "true" }, "/");
  return h("div", { class: "search", role: "search" }, input, shortcutHint, listbox);
}

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input:not([type=checkbox]), select, dialog")) {
    event.preventDefault();
    [...document.querySelectorAll(".search input")].at(-1).focus();
  }
});
