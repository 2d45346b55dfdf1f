// Element factories and shared components. Strings become text nodes, so data is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const TOAST_DURATION_MS = 7000;
const OBJECT_URL_LIFETIME_MS = 60_000;

/** The number of `.color-N` classes in base.css. */
export const PALETTE_SIZE = 6;

/** Matches at phone widths, where charts use another layout. */
export const narrowViewport = matchMedia("(width < 700px)");

export const getElement = (id) => document.getElementById(id);

const canvasContext = new OffscreenCanvas(1, 1).getContext("2d");

/** Return the width of `text` in the page's font family. `fontStyle` is, for example, "bold 12px". */
export function measureTextWidth(text, fontStyle) {
  canvasContext.font = `${fontStyle} ${getComputedStyle(document.body).fontFamily}`;
  return canvasContext.measureText(text).width;
}

const flattenChildren = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(children));
  return element;
}

/** Create an HTML element (hyperscript). Function attributes are listeners; falsy children are skipped. */
export const h = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

/** Create an SVG element. The arguments are those of `h`. */
export const svg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);

/** The value of each input at its last `change` event. */
const committedValues = new WeakMap();

addEventListener("change", ({ target }) => committedValues.set(target, target.value), { capture: true });

/** Replace the children of `container`. Focus and uncommitted text move to the same `data-key`. */
export function replaceContent(container, ...children) {
  const focused = document.activeElement;
  const key = container.contains(focused) && focused.dataset.key;
  const isDirty =
    key &&
    focused.type === "text" &&
    focused.value !== (committedValues.get(focused) ?? focused.defaultValue);
  container.replaceChildren(...flattenChildren(children));
  const replacement = key && container.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!replacement) return;
  replacement.focus({ preventScroll: true });
  if (replacement.type !== "text") return;
  // Assigning `value` would not do: the input would fire no `change` event on blur.
  replacement.select();
  if (isDirty) document.execCommand("insertText", false, focused.value);
}

export const renderCard = (title, headerContent, ...content) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), headerContent),
    content,
  );

export const renderMutedText = (...text) => h("p", { class: "muted" }, text);

export const renderWarnings = (warnings) =>
  warnings.length > 0 &&
  h(
    "div",
    { class: "warnings", role: "note" },
    warnings.map((warning) => h("p", {}, warning)),
  );

export const renderEmptyState = (title, text, ...actions) =>
  h(
    "div",
    { class: "empty-state" },
    h("h2", {}, title),
    renderMutedText(text),
    h("div", { class: "actions" }, actions),
  );

/** Render a labelled `select`. `options` holds [value, text] pairs. */
export function renderSelect(label, options, selectedValue, onChange) {
  const select = h(
    "select",
    { "data-key": label, onchange: () => onChange(select.value) },
    options.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text)),
  );
  return h("label", { class: "inline-field" }, h("span", {}, label), select);
}

export function renderCheckbox(label, checked, onChange, attributes = {}) {
  const input = h("input", {
    type: "checkbox",
    checked,
    ...attributes,
    onchange: () => onChange(input.checked),
  });
  return h("label", { class: "checkbox" }, input, label);
}

/** Render a chart legend from [color class, label] pairs. */
export const renderLegend = (entries) =>
  h(
    "ul",
    { class: "legend" },
    entries.map(([colorClass, label]) => h("li", {}, h("i", { class: colorClass }), label)),
  );

let toastTimer;

const hideToast = () => getElement("toast").replaceChildren();

/** Show a transient message. The optional `action`, `{ label, run }`, adds a button. */
export function showToast(text, action) {
  const runAction = () => {
    hideToast();
    action.run();
  };
  const button = action && h("button", { onclick: runAction }, action.label);
  replaceContent(getElement("toast"), h("span", {}, text), button);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, TOAST_DURATION_MS);
}

export function downloadBlob(blob, filename) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}
