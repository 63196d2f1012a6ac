import { agentMachine } from '../../../machines/agent.js';
import { type RunResult, resultOf } from '../../../machines/run/result.js';
import type { AgentMachine } from '../../agent/machine.js';
import { aFunction, checkOptions, wholeNumber } from '../../option-rules.js';
import { cover } from './cover.js';
import { type Edge, explore, type Graph } from './explore.js';
import { safety } from './invariants.js';
import { Model } from './model.js';
import { type PathStep, type PlayOptions, play, type Scene } from './play.js';
import { scenarios } from './scenarios.js';
import type { World } from './world.js';

/** One run, from its start to its end. */
export interface AgentPath {
  /** The scenario, and all that happens in it. */
  name: string;
  steps: PathStep[];
  /** The chart's transitions that it takes, such as `observing: always [canRetry]`. */
  transitions: string[];
  /** Takes a real actor along the path, and rejects if it strays. It needs no model, and waits for no backoff. */
  play(options?: PlayOptions): Promise<RunResult>;
}

export interface AgentPathsOptions {
  /** Changes the chart, as in `(machine) => machine.provide({ guards })`. */
  extend?(machine: AgentMachine): AgentMachine;
  /** How many crashes, pauses and cancels a run may meet in every scenario. Default: 0, which leaves them to a few. */
  interruptions?: number;
}

type Extend = (machine: AgentMachine) => AgentMachine;

/** A state stands for runs that differ in their `seq`, so the way is walked again to get the events of this one. */
function scenesOf(way: Edge[], start: World, model: Model): Scene[] {
  const scenes: Scene[] = [];
  let world = start;
  for (const { move } of way) {
    const advance = model.advance(world, move.cut ? { ...move, interrupts: undefined } : move);
    world = move.cut ? (advance.crashes[move.cut - 1] as World) : advance.world;
    const before = move.instant ? scenes.pop() : undefined;
    const step = {
      text: before ? `${before.step.text}${move.cut ? `, ${move.text}` : ''}` : move.text,
      state: world.snapshot?.value,
      events: [...(before?.step.events ?? []), ...advance.events.slice(0, move.cut)],
      run: resultOf(world.run, !!world.snapshot),
    };
    scenes.push({ step, moves: [...(before?.moves ?? []), move], world });
  }
  return scenes;
}

function pathOf(way: Edge[], { scenario, start }: Graph, extend: Extend): AgentPath {
  const scenes = scenesOf(way, start, new Model(extend(agentMachine), scenario, {}));
  const steps = scenes.map(({ step }) => step);
  return {
    name: `${scenario.name}: ${steps
      .slice(1)
      .map(({ text }) => text)
      .join('; ')}`,
    steps,
    transitions: [...new Set(way.flatMap(({ taken }) => taken))],
    play: (options = {}) => play(scenes, { scenario, extend }, options),
  };
}

/** Paths that take each transition in each mode, and make each kind of move in each state, unless that is `covered`. */
export function pathsOf(graph: Graph, extend: Extend, covered = new Set<string>()): AgentPath[] {
  const mode = graph.scenario.options?.mode;
  const featuresOf = ({ from, move, taken }: Edge) => [
    ...taken.map((name) => `${mode} ${name}`),
    `${from.state} ${move.type} ${move.type === 'respond' && move.response.type} ${!move.cut}`,
  ];
  return cover(graph, featuresOf, covered).map((way) => pathOf(way, graph, extend));
}

/**
 * Explores the chart, and returns paths that together take every transition that it can take. Throws, with a shortest
 * counterexample, if the chart breaks an invariant.
 */
export function agentPaths(options: AgentPathsOptions = {}): AgentPath[] {
  checkOptions('agentPaths', options, { extend: aFunction, interruptions: wholeNumber(0) });
  const { extend = (machine) => machine, interruptions = 0 } = options;
  const covered = new Set<string>();
  return scenarios.flatMap((scenario) =>
    pathsOf(explore(extend(agentMachine), scenario, interruptions, safety), extend, covered),
  );
}
