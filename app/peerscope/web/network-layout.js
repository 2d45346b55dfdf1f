// Tree layout of a company's network: the company at depth 0, its neighbors at 1, and theirs at 2.

import { narrowViewport } from "./dom.js";
import { formatLabel } from "./format.js";

const WIDE_WIDTH = 1100;
const BRANCH_HEIGHT = 42;
const LEAF_HEIGHT = 20;

/** Return the role that `edge` gives to its endpoint `nodeKey`. */
function formatRole(edge, nodeKey) {
  const isSource = edge.source === nodeKey;
  const directedRoles = new Map([
    ["acquisition", isSource ? "Buyer" : "Acquired"],
    ["investment", isSource ? "Investor" : "Invested in"],
  ]);
  return edge.role ?? directedRoles.get(edge.type) ?? formatLabel(edge.type);
}

/** Build a breadth-first tree. Each node gets its `depth`, its `parent`, and that edge's type and caption. */
export function buildSpanningTree({ nodes, edges }) {
  const nodesByKey = new Map(nodes.map((node) => [node.key, { ...node }]));
  const root = Object.assign(nodesByKey.get(nodes[0].key), { depth: 0 });
  const levels = [[root], [], []];
  for (const depth of [1, 2]) {
    for (const edge of edges) {
      const endpoints = [edge.source, edge.target].map((key) => nodesByKey.get(key));
      for (const [parent, node] of [endpoints, endpoints.toReversed()]) {
        if (parent.depth !== depth - 1 || node.depth !== undefined) continue;
        const caption = [formatRole(edge, node.key), edge.date?.slice(0, 4)].filter(Boolean).join(", ");
        levels[depth].push(Object.assign(node, { depth, parent, caption, edgeType: edge.type }));
      }
    }
  }
  return { nodesByKey, levels };
}

const sumHeights = (branches) => branches.reduce((sum, branch) => sum + branch.height, 0);

/** Split `branches` into a left and a right side of similar height, preferably between two edge types. */
function splitBranches(branches) {
  const computeCost = (index) =>
    Math.abs(sumHeights(branches.slice(0, index)) - sumHeights(branches.slice(index))) +
    (index === 0 || branches[index - 1].edgeType === branches[index].edgeType ? 3 * BRANCH_HEIGHT : 0);
  const [splitIndex] = [...branches.keys()].sort((a, b) => computeCost(a) - computeCost(b));
  return [branches.slice(0, splitIndex), branches.slice(splitIndex)];
}

/**
 * Set `x`, `y` and `side` (-1 left, 0 root, 1 right) of each node so that no labels overlap, and return
 * the size of the chart. A narrow viewport uses only the right side.
 */
export function positionNodes([[root], branches, leaves]) {
  const isNarrow = narrowViewport.matches;
  branches.sort(
    (a, b) => (b.kind === "company") - (a.kind === "company") || a.edgeType.localeCompare(b.edgeType),
  );
  for (const branch of branches) {
    branch.children = leaves.filter((leaf) => leaf.parent === branch);
    branch.height = Math.max(BRANCH_HEIGHT, LEAF_HEIGHT * (branch.children.length + 0.5));
  }
  const sides = isNarrow ? [[], branches] : splitBranches(branches);
  const height = Math.max(isNarrow ? 120 : 320, ...sides.map(sumHeights));
  const width = !isNarrow ? WIDE_WIDTH : leaves.length ? 640 : 330;
  const rootX = isNarrow ? 20 : WIDE_WIDTH / 2;
  const radius = isNarrow || leaves.length ? 115 : 300;
  Object.assign(root, { x: rootX, y: height / 2, side: 0 });
  for (const [sideIndex, sideBranches] of sides.entries()) {
    const side = [-1, 1][sideIndex];
    const verticalScale = Math.min(height / sumHeights(sideBranches), 1.5);
    let top = (height - verticalScale * sumHeights(sideBranches)) / 2;
    for (const branch of sideBranches) {
      const y = top + (verticalScale * branch.height) / 2;
      const inset = radius > 200 ? 0.4 * (1 - (2 * y) / height) ** 2 : 0;
      Object.assign(branch, { side, x: rootX + side * radius * (1 - inset), y });
      for (const [index, leaf] of branch.children.entries()) {
        const offsetY = LEAF_HEIGHT * (index - (branch.children.length - 1) / 2);
        Object.assign(leaf, { side, x: rootX + side * 385, y: y + offsetY });
      }
      top += verticalScale * branch.height;
    }
  }
  return { width, height };
}
