// The football-field chart: the range of equity values from each multiple and each method.

import { h, narrowViewport, svg } from "./dom.js";
import {
  createMoneyFormatter,
  formatCompactNumber,
  formatCount,
  formatMultiple,
  formatPercent,
} from "./format.js";

// Labels are left of their bars in the wide layout, and above them in the narrow one.
const WIDE_LAYOUT = { width: 1040, marginLeft: 270, marginRight: 70, rowHeight: 42, tickCount: 7 };
const NARROW_LAYOUT = { width: 340, marginLeft: 56, marginRight: 56, rowHeight: 54, tickCount: 3 };
const MARGIN_TOP = 28;
/** Above this ratio of maximum to minimum, the axis is logarithmic. */
const LOG_SCALE_RATIO = 25;

function buildRows({ multiples, methods, equity_value: equityValue, currency }) {
  const multipleRows = multiples
    .filter((multiple) => multiple.equity_value)
    .map((multiple) => {
      const formatValue = multiple.name === "value" ? createMoneyFormatter(currency) : formatMultiple;
      const quartiles = `${formatValue(multiple.lower_quartile)} to ${formatValue(multiple.upper_quartile)}`;
      const detail = `${quartiles}, ${formatCount(multiple.count, "peer")}`;
      return { label: multiple.label, detail, kind: "multiple", ...multiple.equity_value };
    });
  const methodRows = methods.map(({ label, value, weight, median_error: error }) => ({
    label,
    detail:
      `${formatPercent(weight)} weight` + (error == null ? "" : `, typically ${formatPercent(error)} off`),
    kind: "method",
    estimate: value,
  }));
  const finalRow = { label: "Estimate", detail: "80% interval", kind: "final", ...equityValue };
  return [...multipleRows, ...methodRows, finalRow];
}

/** A scale has `ticks`, and `normalize`, which maps a value to the range 0 to 1. */
function createLogScale(min, max, tickCount) {
  const [logMin, logMax] = [Math.log10(min), Math.log10(max)];
  const powers = Array.from(
    { length: Math.ceil(logMax) - Math.floor(logMin) },
    (_, index) => 10 ** (Math.floor(logMin) + index),
  );
  const ticks = 2 * powers.length > tickCount + 1 ? powers : powers.flatMap((power) => [power, 3 * power]);
  return {
    normalize: (value) => (Math.log10(value) - logMin) / (logMax - logMin),
    ticks: ticks.filter((tick) => tick >= min && tick <= max),
  };
}

function createLinearScale(min, max, tickCount) {
  const minStep = (max - min || Math.abs(max) || 1) / tickCount;
  const step = [1, 2, 5, 10]
    .map((factor) => factor * 10 ** Math.floor(Math.log10(minStep)))
    .find((candidate) => candidate >= minStep);
  const [firstTick, lastTick] = [Math.ceil(min / step) - 1, Math.floor(max / step) + 1];
  return {
    normalize: (value) => (value / step - firstTick) / (lastTick - firstTick),
    ticks: Array.from({ length: lastTick - firstTick + 1 }, (_, index) => (firstTick + index) * step),
  };
}

function createAxis(values, { width, marginLeft, marginRight, tickCount }) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const isLogarithmic = min > 0 && max / min > LOG_SCALE_RATIO;
  const { normalize, ticks } = isLogarithmic
    ? createLogScale(min / 1.5, max, tickCount)
    : createLinearScale(min, max, tickCount);
  const scaleX = (value) => marginLeft + normalize(value) * (width - marginLeft - marginRight);
  return { scaleX, ticks, isLogarithmic };
}

function renderBar({ label, detail, kind, low, estimate, high }, y, scaleX, formatMoney) {
  const renderValueLabel = (value, side) =>
    svg(
      "text",
      { class: "value", x: scaleX(value) + 10 * side, y: y + 4, "text-anchor": side < 0 ? "end" : "start" },
      formatMoney(value),
    );
  const marks =
    low == null
      ? [svg("circle", { cx: scaleX(estimate), cy: y, r: 6 }), renderValueLabel(estimate, 1)]
      : [
          svg("rect", {
            x: scaleX(low),
            y: y - 11,
            width: Math.max(scaleX(high) - scaleX(low), 2),
            height: 22,
            rx: 4,
          }),
          svg("line", { x1: scaleX(estimate), x2: scaleX(estimate), y1: y - 13, y2: y + 13 }),
          renderValueLabel(low, -1),
          renderValueLabel(high, 1),
        ];
  const captionPosition = narrowViewport.matches
    ? { x: "100%", y: y - 18, "text-anchor": "end" }
    : { y: y + 13 };
  return svg(
    "g",
    { class: `bar ${kind}` },
    svg("title", {}, `${label}: ${formatMoney(estimate)}`),
    svg("text", { class: "label", x: 0, y: y - (narrowViewport.matches ? 18 : 2) }, label),
    svg("text", { class: "caption", ...captionPosition }, detail),
    marks,
  );
}

export function renderFootballField(valuation) {
  const layout = narrowViewport.matches ? NARROW_LAYOUT : WIDE_LAYOUT;
  const rows = buildRows(valuation);
  const recordedValue = valuation.known_value?.equity_value;
  const values = [...rows.flatMap((row) => [row.low, row.estimate, row.high]), recordedValue];
  const { scaleX, ticks, isLogarithmic } = createAxis(
    values.filter((value) => value != null),
    layout,
  );
  const formatMoney = createMoneyFormatter(valuation.currency);
  const bottom = MARGIN_TOP + rows.length * layout.rowHeight;
  const topLabelY = MARGIN_TOP - 12;
  const renderVerticalLine = (value, className, label, labelY) =>
    svg(
      "g",
      { class: className },
      svg("line", { x1: scaleX(value), x2: scaleX(value), y1: MARGIN_TOP - 6, y2: bottom }),
      svg("text", { x: scaleX(value), y: labelY, "text-anchor": "middle" }, label),
    );
  const chart = svg(
    "svg",
    {
      class: "football-field",
      viewBox: `0 0 ${layout.width} ${bottom + 26}`,
      role: "img",
      "aria-label": "Football-field chart of equity values",
    },
    ticks.map((tick) =>
      renderVerticalLine(tick, "tick", formatCompactNumber(tick, valuation.currency), bottom + 18),
    ),
    recordedValue != null &&
      renderVerticalLine(recordedValue, "recorded", `Recorded ${formatMoney(recordedValue)}`, topLabelY),
    isLogarithmic && svg("text", { class: "caption", x: 0, y: topLabelY }, "Log scale"),
    rows.map((row, index) =>
      renderBar(row, MARGIN_TOP + (index + 1) * layout.rowHeight - 21, scaleX, formatMoney),
    ),
  );
  return h("div", { class: "scroll" }, chart);
}
