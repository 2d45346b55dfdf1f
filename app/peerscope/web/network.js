// The network view: the graph neighborhood of one company.

import { encodeUrl, getJson } from "./api.js";
import { renderCompanyHeader } from "./company-header.js";
import { cacheNames } from "./company-names.js";
import {
  h,
  measureTextWidth,
  narrowViewport,
  PALETTE_SIZE,
  renderCard,
  renderCheckbox,
  renderEmptyState,
  renderLegend,
  renderMutedText,
  svg,
} from "./dom.js";
import { formatCount, formatLabel, truncateText } from "./format.js";
import { buildSpanningTree, positionNodes } from "./network-layout.js";
import { buildFragment, buildSubjectPatch, getSubject, state, updateState } from "./state.js";

const NODE_RADIUS_BY_DEPTH = [16, 8, 5];
const LABEL_OFFSET_BY_DEPTH = [36, -1, 4];

export async function renderNetworkView(signal) {
  const subject = getSubject();
  if (subject.description) {
    return renderEmptyState(
      "A description has no network",
      "Add a stored company, or choose Network beside a result.",
    );
  }
  const [depth, limit] = state.depth === "2" ? [2, 60] : [1, 40];
  const [graph, companyHeader] = await Promise.all([
    getJson(encodeUrl`companies/${subject}/graph?depth=${depth}&limit=${limit}`, signal),
    renderCompanyHeader(signal),
  ]);
  if (!graph.edges.length) {
    return [
      companyHeader,
      renderEmptyState(
        "No links are on record",
        "Import relations or affiliations to see its competitors, people and investors.",
      ),
    ];
  }
  cacheNames(graph.nodes.filter(({ kind }) => kind === "company"));
  const depthToggle = renderCheckbox(
    "Show their links too",
    depth === 2,
    (checked) => updateState({ depth: checked ? "2" : "" }),
    { "data-key": "depth" },
  );
  const omittedNotice =
    graph.omitted > 0 &&
    renderMutedText(`${formatCount(graph.omitted, "more link is", "more links are")} not drawn.`);
  return [companyHeader, renderCard("Network", depthToggle, renderGraph(graph), omittedNotice)];
}

function renderGraph(graph) {
  const { nodesByKey, levels } = buildSpanningTree(graph);
  const { width, height } = positionNodes(levels);
  const nodes = levels.flat();
  const hasLeaves = levels[2].length > 0;
  const maxLabelLength = hasLeaves || narrowViewport.matches ? 24 : 34;
  for (const node of nodes) {
    node.label = truncateText(node.name, maxLabelLength);
    node.caption = truncateText(node.caption ?? "", maxLabelLength + 4);
  }
  const edgeTypes = [...new Set([...levels[1], ...levels[2]].map(({ edgeType }) => edgeType))];
  const getColorClass = (edgeType) => {
    const index = edgeTypes.indexOf(edgeType);
    return index >= 0 && index < PALETTE_SIZE ? `color-${index}` : "color-other";
  };
  const chart = svg(
    "svg",
    {
      class: hasLeaves ? "network two-hop" : "network",
      viewBox: `0 0 ${width} ${height}`,
      role: "group",
      "aria-label": "Links of the company",
    },
    graph.edges.map(({ source, target, type }) =>
      renderEdge([nodesByKey.get(source), nodesByKey.get(target)], getColorClass(type)),
    ),
    nodes.map((node) => renderNode(node, node.depth ? getColorClass(node.edgeType) : "color-seed")),
  );
  return [
    h("div", { class: "scroll" }, chart),
    renderLegend(edgeTypes.map((edgeType) => [getColorClass(edgeType), formatLabel(edgeType)])),
  ];
}

const computeLabelEndX = ({ x, side, label, caption }) =>
  x + side * (22 + Math.max(measureTextWidth(label, "600 13px"), measureTextWidth(caption, "11.5px")));

function renderEdge(endpoints, colorClass) {
  const [inner, outer] = endpoints.toSorted((a, b) => a.depth - b.depth);
  if (inner.depth === undefined || outer.depth === undefined) return null;
  // An edge to a leaf starts after the branch's label, so that it does not cross the text.
  const startsAfterLabel = inner.depth === 1 && outer.depth === 2 && inner.side === outer.side;
  const startX = startsAfterLabel ? computeLabelEndX(inner) : inner.x;
  const controlX =
    inner.x === outer.x ? inner.x - inner.side * (inner.depth === 1 ? 40 : 25) : (startX + outer.x) / 2;
  return svg("path", {
    class: `edge ${colorClass} ${outer.parent === inner ? "" : "non-tree"}`,
    d: `M${startX} ${inner.y}C${controlX} ${inner.y} ${controlX} ${outer.y} ${outer.x} ${outer.y}`,
  });
}

function renderNode({ id, name, label, kind, depth, side, x, y, caption }, colorClass) {
  const radius = NODE_RADIUS_BY_DEPTH[depth];
  const textPosition = { x: x + side * (radius + 7), "text-anchor": ["end", "middle", "start"][side + 1] };
  const isLink = kind === "company" && depth > 0;
  return svg(
    isLink ? "a" : "g",
    { class: `node depth-${depth} ${colorClass}`, href: isLink && buildFragment(buildSubjectPatch(id)) },
    svg("title", {}, [name, caption].filter(Boolean).join("\n")),
    kind === "company"
      ? svg("circle", { cx: x, cy: y, r: radius })
      : svg("rect", { x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius, rx: radius / 2 }),
    (depth > 0 || !narrowViewport.matches) &&
      svg("text", { ...textPosition, y: y + LABEL_OFFSET_BY_DEPTH[depth] }, label),
    depth === 1 && svg("text", { ...textPosition, y: y + 13, class: "caption" }, caption),
  );
}
