import { Graph, layout } from '@dagrejs/dagre';
import { runsAlone } from '../../../machines/plan/order.js';
import type { CheckedStep } from '../../../machines/plan/plan.js';
import { needsOf } from '../../../machines/plan/values.js';
import type { Point } from './chart.js';

/** A step, and the number of the plan that listed it. */
export interface Listed {
  spec: CheckedStep;
  plan: number;
}

type Link = { from: number; to: number; isNeed: boolean };

export const card = { width: 154, height: 48 };

/**
 * For each step of a checked plan, the indexes of those that it waits for because of effects: a step that runs alone
 * waits for all before it, and all after it wait for it. Edges that others imply are left out, so there are O(n).
 */
function effectOrder(steps: readonly CheckedStep[]): number[][] {
  let barrier: number[] = [];
  let since: number[] = [];
  return steps.map((step, index) => {
    if (!runsAlone(step)) {
      since.push(index);
      return barrier;
    }
    const before = since.length ? since : barrier;
    barrier = [index];
    since = [];
    return before;
  });
}

/** For each step, the indexes of those that it waits for, less those that it waits for through another. */
export function linksOf(steps: readonly Listed[]): Link[] {
  const ids = steps.map(({ spec }) => spec.id);
  const ancestors: Set<number>[] = [];
  return effectOrder(steps.map(({ spec }) => spec)).flatMap((byEffect, to) => {
    const { spec, plan } = steps[to] as Listed;
    const needs = needsOf(spec).map((id) => ids.indexOf(id));
    const earlier = steps.flatMap((other, index) => (other.plan < plan ? [index] : []));
    const all = [...new Set([...needs, ...byEffect, ...earlier])].filter((from) => from >= 0);
    const implied = new Set(all.flatMap((from) => [...(ancestors[from] ?? [])]));
    ancestors.push(new Set([...all, ...implied]));
    return all.filter((from) => !implied.has(from)).map((from) => ({ from, to, isNeed: needs.includes(from) }));
  });
}

const gap = { x: 36, y: 26 };

const curve = (points: Point[]): string =>
  points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join('');

/** Where each row begins, if a long plan is wrapped like text. It is broken only at a step that no link passes by. */
function rowStarts(size: number, links: Link[], across: number): number[] {
  const depths = Array<number>(size).fill(0);
  for (const { from, to } of links) depths[to] = Math.max(depths[to] ?? 0, (depths[from] ?? 0) + 1);
  const joints = [...depths.keys()].filter((at) => depths[at] && !links.some(({ from, to }) => from < at && to > at));
  const starts = [0];
  for (const [index, joint] of joints.entries()) {
    const start = starts.at(-1) ?? 0;
    if (Math.max(...depths.slice(start, joints[index + 1])) - (depths[start] ?? 0) >= across) starts.push(joint);
  }
  return starts;
}

/** Lays out the steps from `start` to `last`, and gives their corners and the way of each link among them. */
function rowOf(start: number, last: number, links: Link[], top: number) {
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 10, ranksep: gap.x });
  const indexes = Array.from({ length: last + 1 - start }, (_, offset) => start + offset);
  const own = links.filter(({ from, to }) => from >= start && to <= last);
  // Dagre stacks what it is given from the bottom up.
  for (const index of indexes.toReversed()) graph.setNode(`${index}`, { ...card });
  for (const { from, to } of own.toReversed()) graph.setEdge(`${from}`, `${to}`, {});
  layout(graph);
  const side = ({ x, y }: Point, sign: number): Point => ({ x: x + (sign * card.width) / 2, y: y + top });
  const sideOf = (index: number, sign: number) => side(graph.node(`${index}`), sign);
  return {
    corners: indexes.map((index) => ({ x: sideOf(index, -1).x, y: sideOf(index, -1).y - card.height / 2 })),
    ways: own.map((link) => {
      // Every other inner point of a long link is the lane that was left for it in a column.
      const inner: Point[] = graph.edge(`${link.from}`, `${link.to}`).points.slice(1, -1);
      const lanes = inner.flatMap((point, index) => (index % 2 ? [side(point, -1), side(point, 1)] : []));
      return { link, points: [sideOf(link.from, 1), ...lanes], end: sideOf(link.to, -1) };
    }),
    bottom: top + (graph.graph().height ?? 0),
  };
}

function inRows(size: number, links: Link[], across: number) {
  const starts = rowStarts(size, links, across);
  const rows: ReturnType<typeof rowOf>[] = [];
  for (const [index, start] of starts.entries()) {
    // A row is laid out with the first step of the next, so that the links to that step are gathered at its end.
    rows.push(rowOf(start, starts[index + 1] ?? size - 1, links, index && (rows[index - 1]?.bottom ?? 0) + gap.y));
  }
  const corners = rows.flatMap((row, index) => (rows[index + 1] ? row.corners.slice(0, -1) : row.corners));
  const paths = rows.flatMap(({ ways, bottom }) =>
    ways.map(({ link, points, end }) => {
      if (!starts.includes(link.to)) return { ...link, d: curve([...points, { x: end.x - 6, y: end.y }]) };
      const { x, y } = corners[link.to] as Point;
      const down = `q6 0 6 6V${bottom + gap.y / 2 - 6}q0 6 -6 6`;
      const back = `H${x - 12}q-6 0 -6 6V${y + card.height / 2 - 6}q0 6 6 6h6`;
      return { ...link, d: curve([...points, { x: end.x - 20, y: end.y }]) + down + back };
    }),
  );
  return { corners, paths };
}

/** Places the steps from left to right, within `room` pixels if it can. Steps with no order among them make a grid. */
export function layOut(size: number, links: Link[], room: number) {
  const across = Math.max(2, Math.floor((room + 14) / (card.width + gap.x)));
  const cell = (index: number): Point => ({
    x: (index % across) * (card.width + gap.x),
    y: Math.floor(index / across) * (card.height + 10),
  });
  const { corners, paths } = links.length
    ? inRows(size, links, across)
    : { corners: Array.from({ length: size }, (_, index) => cell(index)), paths: [] };
  const width = Math.max(...corners.map(({ x }) => x)) + card.width;
  return { corners, links: paths, width, height: Math.max(...corners.map(({ y }) => y)) + card.height };
}
