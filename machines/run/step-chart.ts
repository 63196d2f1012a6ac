// A step's life: the only definition of its phases, and of the moves between them.
//
// In a phase that is tagged `decision`, the run takes the first move whose guard holds, and the first move with no guard is
// the fallback. Those guards and moves are the guards and actions of `agentMachine`, so `provide` replaces them there.
// Every other move follows from a report, or from what befalls the run.

export const stepChart = {
  id: 'step',
  initial: 'pending',
  states: {
    pending: {
      description: 'Waits for the steps that it needs, and for its place in the order of effects.',
      on: { unblock: { target: 'ready' }, sleep: { target: 'sleeping' }, dropStep: { target: 'dropped' } },
    },
    sleeping: {
      description: "It is a script's sleep, which is not yet due.",
      tags: ['backoff'],
      on: { acceptStep: { target: 'succeeded' }, dropStep: { target: 'dropped' } },
    },
    undoing: {
      description: "It is a script's undo, which is being carried out.",
      on: { acceptStep: { target: 'succeeded' }, dropStep: { target: 'dropped' } },
    },
    ready: {
      description: 'Waits for its turn. Whatever could refuse the call is asked before the call starts.',
      tags: ['decision'],
      on: {
        continueInnerRun: { guard: 'innerRunIsUnderWay', target: 'calling' },
        skipStep: { guard: 'callWasSkipped', target: 'failed' },
        reuseOutput: { guard: 'repeatIsReusable', target: 'succeeded' },
        failRepeat: { guard: 'repeatIsAmbiguous', target: 'failed' },
        abortForStepBudget: { guard: 'stepIsOverBudget' },
        deriveInput: { guard: 'inputNeedsDeriving', target: 'preparing' },
        prepareInput: { guard: 'stepHasObstacle', target: 'preparing' },
        holdForApproval: { guard: 'callNeedsApproval', target: 'unapproved', meta: { unless: 'callIsApproved' } },
        undoEarlierStep: { guard: 'stepIsAnUndo', target: 'undoing' },
        startAttempt: { guard: 'stepIsCleared', target: 'calling' },
        refuseCall: { target: 'failed' },
        dropStep: { target: 'dropped' },
        markUnknown: { target: 'unknown' },
      },
    },
    preparing: {
      description: 'Its arguments are being derived, or resolved and validated.',
      tags: ['busy'],
      on: {
        resume: { target: 'ready' },
        return: { target: 'returned' },
        fault: { target: 'faulted' },
        modelFault: { target: 'modelFailed' },
      },
    },
    unapproved: {
      description: 'Waits for a person to approve its call.',
      tags: ['parked'],
      on: { resume: { target: 'ready' } },
    },
    calling: {
      description: 'The tool, or an inner run, is at work.',
      tags: ['busy'],
      on: { return: { target: 'returned' }, fault: { target: 'faulted' }, suspend: { target: 'suspended' } },
    },
    suspended: {
      description: 'Its call waits for a result, or its inner run waits for a person or was paused.',
      tags: ['parked'],
      on: { resume: { target: 'ready' }, scheduleRetry: { target: 'retrying' } },
    },
    returned: {
      description: 'The call has an output, which is yet to be judged.',
      tags: ['decision'],
      on: {
        markUnexpected: { guard: 'outputIsUnexpected', target: 'unexpected' },
        abortForModelBudget: { guard: 'observerIsOverBudget' },
        askObserver: { guard: 'awaitsObserver', target: 'observing' },
        acceptStep: { guard: 'stepSucceeded', target: 'succeeded' },
        rejectOutput: { target: 'unexpected' },
        blockRun: { target: 'blocked' },
      },
    },
    observing: {
      description: 'The observer has its output.',
      tags: ['busy'],
      on: { rejudge: { target: 'returned' }, modelFault: { target: 'modelFailed' } },
    },
    faulted: {
      description: 'An attempt did not return.',
      tags: ['decision'],
      on: {
        scheduleRetry: { guard: 'canRetry', target: 'retrying' },
        markUnknown: { guard: 'mayHaveHappened', target: 'unknown' },
        failAsExhausted: { guard: 'retriesExhausted', target: 'failed' },
        dropStep: { guard: 'retryIsMoot', target: 'dropped' },
        failAsToolError: { target: 'failed' },
      },
    },
    retrying: {
      description: 'Waits out a backoff before its next attempt.',
      tags: ['parked', 'backoff'],
      on: { resume: { target: 'ready' } },
    },
    unknown: {
      description: 'The call may have had its effect.',
      tags: ['decision'],
      on: {
        clearStep: { guard: 'provedAbsent', target: 'faulted' },
        scheduleLook: { guard: 'lookedTooRecently', target: 'settling' },
        startReconcile: { guard: 'canReconcile', target: 'reconciling' },
        failAsToolError: { guard: 'failureWasReported', target: 'failed' },
        abandonStep: { guard: 'isAborting', target: 'abandoned' },
        raiseDoubt: { target: 'inDoubt' },
      },
    },
    reconciling: {
      description: "The tool's reconcile looks for the effect.",
      tags: ['busy'],
      on: { return: { target: 'returned' }, resume: { target: 'unknown' } },
    },
    settling: {
      description: 'Gives the provider time to commit, or to come back, before the next look.',
      tags: ['backoff'],
      on: { resume: { target: 'unknown' } },
    },
    inDoubt: {
      description: 'Waits for a person to say whether the call happened.',
      tags: ['parked'],
      on: { return: { target: 'returned' }, clearStep: { target: 'faulted' }, resume: { target: 'unknown' } },
    },
    modelFailed: {
      description: 'Its observer or $derive gave no usable reply.',
      tags: ['decision', 'parked'],
      on: {
        abortAsRefused: { guard: 'modelRefused' },
        scheduleAsk: { guard: 'canAskAgain', target: 'modelBackoff' },
        blockRun: { target: 'blocked' },
        resume: { target: 'ready' },
        rejudge: { target: 'returned' },
      },
    },
    modelBackoff: {
      description: 'Waits out a backoff before the model is called again.',
      tags: ['parked', 'backoff'],
      on: { resume: { target: 'ready' }, rejudge: { target: 'returned' } },
    },
    blocked: {
      description: 'Needs a model that cannot be had, until a person has seen to that.',
      tags: ['parked'],
      on: { resume: { target: 'ready' }, rejudge: { target: 'returned' } },
    },
    succeeded: { description: 'The call happened.', tags: ['over'], on: { undo: { target: 'undone' } } },
    unexpected: {
      description: 'The call happened, but its output was objected to.',
      tags: ['over'],
      on: { undo: { target: 'undone' } },
    },
    failed: { description: 'The call failed for good, or was never made.', tags: ['over'], type: 'final' },
    dropped: { description: 'A replan or an abort came first.', tags: ['over'], type: 'final' },
    abandoned: { description: 'The run aborted without learning its outcome.', tags: ['over'], type: 'final' },
    undone: { description: 'Its effect was taken back.', tags: ['over'], type: 'final' },
  },
} as const;

type States = typeof stepChart.states;
export type Phase = keyof States;
export type Move = { [Name in Phase]: States[Name] extends { on: infer On } ? keyof On : never }[Phase];
type Arrow = { guard?: string; target?: Phase; meta?: { unless: string } };

function compile({ tags = [], on = {} }: { tags?: readonly string[]; on?: Partial<Record<Move, Arrow>> }) {
  const arrows = Object.entries(on).map(([move, { guard, meta }]) => ({ move, guard, unless: meta?.unless }));
  const [decision, busy, parked, backoff, over] = ['decision', 'busy', 'parked', 'backoff', 'over'].map((tag) =>
    tags.includes(tag),
  );
  const choices = decision ? arrows.slice(0, arrows.findIndex(({ guard }) => !guard) + 1) : [];
  return { on, choices, busy, parked, backoff, over };
}

/** The chart as a table, so that a run needs no actor for each step. */
export const phases = Object.fromEntries(
  Object.entries(stepChart.states).map(([phase, state]) => [phase, compile(state as object)]),
) as Record<Phase, ReturnType<typeof compile>>;
