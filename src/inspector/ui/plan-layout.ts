import { Graph, layout } from '@dagrejs/dagre';
import { effectOrder } from '../../../machines/plan/order.js';
import type { CheckedStep } from '../../../machines/plan/plan.js';
import { needsOf } from '../../../machines/plan/values.js';
import type { Point } from './chart.js';

/** A step, and the number of the plan that listed it. */
export interface Listed {
  spec: CheckedStep;
  plan: number;
}

export const card = { width: 164, height: 48 };

/** For each step, the indexes of those that it waits for, less those that it waits for through another. */
export function linksOf(steps: readonly Listed[]): { from: number; to: number; isNeed: boolean }[] {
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

const curve = (points: Point[]): string =>
  points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join('');

/** Places the steps from left to right. Steps that have no order among them, or only one, are set in rows like text. */
export function layOut(steps: readonly Listed[], room: number) {
  const links = linksOf(steps);
  const isChain = links.length === steps.length - 1 && links.every(({ from, to }) => to === from + 1);
  const { corners, bends } = isChain || !links.length ? inRows(steps.length, room) : inColumns(steps.length, links);
  return {
    corners,
    width: Math.max(...corners.map(({ x }) => x)) + card.width,
    height: Math.max(...corners.map(({ y }) => y)) + card.height,
    links: links.map((link) => {
      const [from, to] = [corners[link.from], corners[link.to]] as [Point, Point];
      const start = { x: from.x + card.width, y: from.y + card.height / 2 };
      const end = { x: to.x - 6, y: to.y + card.height / 2 };
      const wrap = `M${from.x + card.width / 2} ${from.y + card.height}v6q0 6 -6 6H${to.x + card.width / 2 + 6}q-6 0 -6 6V${to.y - 6}`;
      return { ...link, d: to.x > from.x ? curve([start, ...bends(link.from, link.to), end]) : wrap };
    }),
  };
}

const gap = 34;

function inRows(size: number, room: number) {
  const across = Math.max(2, Math.floor((room + gap) / (card.width + gap)));
  const corners = Array.from({ length: size }, (_, index) => ({
    x: (index % across) * (card.width + gap),
    y: Math.floor(index / across) * (card.height + 28),
  }));
  return { corners, bends: (): Point[] => [] };
}

function inColumns(size: number, links: ReturnType<typeof linksOf>) {
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 10, ranksep: gap + 10 });
  for (let index = 0; index < size; index++) graph.setNode(`${index}`, { ...card });
  for (const { from, to } of links) graph.setEdge(`${from}`, `${to}`, {});
  layout(graph);
  const corners = Array.from({ length: size }, (_, index): Point => {
    const { x, y } = graph.node(`${index}`);
    return { x: x - card.width / 2, y: y - card.height / 2 };
  });
  // Every other inner point of a long link is the lane that was left for it in a column.
  const bends = (from: number, to: number): Point[] =>
    (graph.edge(`${from}`, `${to}`).points as Point[])
      .slice(1, -1)
      .flatMap(({ x, y }, index) => (index % 2 ? [-1, 1].map((side) => ({ x: x + (side * card.width) / 2, y })) : []));
  return { corners, bends };
}
