// The market map: a scatter plot of seeds and results, in which distance reflects dissimilarity.

import { postJson } from "./api.js";
import {
  h,
  measureTextWidth,
  PALETTE_SIZE,
  renderCard,
  renderLegend,
  renderMutedText,
  replaceContent,
  svg,
} from "./dom.js";
import { formatCompanySummary, formatCountry, truncateText } from "./format.js";
import { state } from "./state.js";

const WIDTH = 420;
const HEIGHT = 420;
const MARGIN = 30;
const COLLISION_ITERATIONS = 20;

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Render the map's card, and fill it asynchronously. */
export function renderMarketMap(seeds, results, signal) {
  const hasHeadcounts = results.some(({ employees }) => employees != null);
  const container = h("div", { class: "map" }, renderMutedText("Drawing the map…"));
  postJson("map", { companies: [...seeds, ...results.map(({ id }) => id)] }, signal).then(
    (response) => {
      const points = response.points.map((point, index) => ({ ...point, isSeed: index < seeds.length }));
      replaceContent(container, renderPlot(points));
    },
    (error) => replaceContent(container, renderMutedText(`The map couldn't be drawn. ${error.message}`)),
  );
  const caption = renderMutedText("Close means alike", hasHeadcounts && "; size is headcount");
  return renderCard("Market map", caption, container);
}

/** Fit `points` to the viewport, with one scale for both axes, and set each radius. */
function scalePoints(points) {
  const [xExtent, yExtent] = ["x", "y"].map((axis) => {
    const values = points.map((point) => point[axis]);
    const [min, max] = [Math.min(...values), Math.max(...values)];
    return { center: (min + max) / 2, span: max - min || 1e-9 };
  });
  const scale = Math.min((WIDTH - 2 * MARGIN) / xExtent.span, (HEIGHT - 2 * MARGIN) / yExtent.span);
  const radiusScale = Math.min(1, Math.sqrt(60 / points.length));
  for (const [index, point] of points.entries()) {
    // The jitter gives coincident points a direction in which to separate.
    point.x = WIDTH / 2 + (point.x - xExtent.center) * scale + Math.cos(index) / 10;
    point.y = HEIGHT / 2 + (point.y - yExtent.center) * scale + Math.sin(index) / 10;
    point.radius = point.isSeed ? 9 : radiusScale * (2.5 + 2 * Math.log10(1 + (point.employees ?? 10)));
  }
}

/** Move overlapping points apart. */
function resolveCollisions(points) {
  for (let iteration = 0; iteration < COLLISION_ITERATIONS; iteration++) {
    for (const point of points) {
      for (const other of points) {
        const distance = Math.hypot(point.x - other.x, point.y - other.y);
        const repulsion = (point.radius + other.radius + 2 - distance) / distance / 2;
        if (point === other || !(repulsion > 0)) continue;
        point.x = clamp(point.x + (point.x - other.x) * repulsion, point.radius, WIDTH - point.radius);
        point.y = clamp(point.y + (point.y - other.y) * repulsion, point.radius, HEIGHT - point.radius);
      }
    }
  }
}

/** Position labels greedily in rank order. A label with no free position is visible only on hover. */
function positionLabels(points) {
  const occupiedBoxes = points.map(({ x, y, radius }) => ({
    left: x - radius,
    right: x + radius,
    top: y - radius,
    bottom: y + radius,
  }));
  const isInViewport = (box) => box.left > 0 && box.right < WIDTH && box.top > 0 && box.bottom < HEIGHT;
  const isFree = (box) =>
    occupiedBoxes.every(
      ({ left, right, top, bottom }) =>
        right < box.left || left > box.right || bottom < box.top || top > box.bottom,
    );
  for (const point of points) {
    const { x, y, radius } = point;
    point.label = truncateText(point.name ?? "Your description", 22);
    const width = measureTextWidth(point.label, point.isSeed ? "bold 12px" : "11px");
    const centeredLeft = clamp(x - width / 2, 2, WIDTH - width - 2);
    const candidateBoxes = [
      [x + radius + 3, y - 6],
      [x - radius - 3 - width, y - 6],
      [centeredLeft, y - radius - 14],
      [centeredLeft, y + radius + 2],
    ]
      .map(([left, top]) => ({ left, top, right: left + width, bottom: top + 12 }))
      .filter(isInViewport);
    const freeBox = candidateBoxes.find(isFree);
    point.labelBox = freeBox ?? candidateBoxes[0];
    point.isLabelHidden = !freeBox && !point.isSeed;
    if (!point.isLabelHidden) occupiedBoxes.push(point.labelBox);
  }
}

/** Select the first column with several distinct values among the results, and its most frequent values. */
function selectColorCategories(points) {
  for (const column of ["industry", "sector", "country"]) {
    const groups = Map.groupBy(
      points.filter((point) => point[column] && !point.isSeed),
      (point) => point[column],
    );
    if (groups.size > 1) {
      const values = [...groups.keys()].sort((a, b) => groups.get(b).length - groups.get(a).length);
      return { column, values: values.slice(0, PALETTE_SIZE) };
    }
  }
  return { values: [] };
}

function renderPlot(points) {
  scalePoints(points);
  resolveCollisions(points);
  positionLabels(points);
  const { column, values } = selectColorCategories(points);
  for (const point of points) {
    const colorIndex = values.indexOf(point[column]);
    if (point.isSeed) point.colorClass = state.approved.includes(point.id) ? "color-approved" : "color-seed";
    else point.colorClass = column && colorIndex < 0 ? "color-other" : `color-${Math.max(colorIndex, 0)}`;
  }
  const legendEntries = [
    ["color-seed", "Seed"],
    ["color-approved", "Shortlist"],
    ...values.map((value, index) => [`color-${index}`, column === "country" ? formatCountry(value) : value]),
    ["color-other", "Other"],
  ].filter(([colorClass]) => points.some((point) => point.colorClass === colorClass));
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Market map of the results" },
    points.toReversed().map(renderPoint),
  );
  return [plot, renderLegend(legendEntries)];
}

const buildDiamondPath = (x, y, radius) =>
  `M${x} ${y - radius}l${radius} ${radius}l${-radius} ${radius}l${-radius} ${-radius}z`;

function renderPoint(point) {
  const { id, name, x, y, radius, colorClass, isSeed, label, labelBox, isLabelHidden } = point;
  const labelPosition = { x: (labelBox.left + labelBox.right) / 2, y: labelBox.bottom - 2 };
  return svg(
    "g",
    {
      class: `point ${colorClass} ${isSeed ? "seed" : ""} ${isLabelHidden ? "label-hidden" : ""}`,
      "data-id": id,
      onclick: () => document.querySelector(`.result[data-id="${CSS.escape(id)}"]`)?.focus(),
    },
    svg("title", {}, [name, formatCompanySummary(point)].filter(Boolean).join("\n")),
    isSeed
      ? svg("path", { d: buildDiamondPath(x, y, radius) })
      : svg("circle", { cx: x, cy: y, r: radius }),
    svg("text", { ...labelPosition, "text-anchor": "middle" }, label),
  );
}

// A result row and its map point are highlighted together.
for (const eventType of ["mouseover", "focusin"]) {
  addEventListener(eventType, ({ target }) => {
    const id = target.closest?.(".result, .point")?.dataset.id;
    for (const element of document.querySelectorAll(".result, .point")) {
      element.classList.toggle("highlighted", id !== undefined && element.dataset.id === id);
    }
  });
}
