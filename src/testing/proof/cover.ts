import { type Edge, type Graph, type Vertex, waysOut } from './explore.js';

/**
 * Short ways from start to end by edges that are playable. Together they have every feature that such
 * a way can have, except those that are `covered` already; and theirs are added to that set.
 */
export function cover(
  { vertices }: Graph,
  featuresOf: (edge: Edge) => string[],
  covered: Set<string>,
  isPlayable: (edge: Edge) => boolean,
): Edge[][] {
  const out = waysOut(vertices, (edge) => isPlayable(edge) && !edge.move.interrupts);
  const into = new Map<Vertex, Edge | undefined>([[vertices[0] as Vertex, undefined]]);
  const nearest = new Map<string, Edge>();
  for (const vertex of into.keys()) {
    for (const edge of vertex.edges) {
      if (!isPlayable(edge) || !out.has(edge.to)) continue;
      if (!into.has(edge.to)) into.set(edge.to, edge);
      for (const feature of featuresOf(edge)) if (!nearest.has(feature)) nearest.set(feature, edge);
    }
  }

  const ways: Edge[][] = [];
  // The farthest first, as the way to one passes many of the nearer ones.
  for (const [feature, edge] of [...nearest].reverse()) {
    if (covered.has(feature)) continue;
    const way = [edge];
    for (let before = into.get(edge.from); before; before = into.get(before.from)) way.unshift(before);
    for (let after = out.get(edge.to); after; after = out.get(after.to)) way.push(after);
    for (const passed of way.flatMap(featuresOf)) covered.add(passed);
    ways.push(way);
  }
  return ways.reverse();
}
