import { sendTo } from 'xstate';
import type { AgentContext } from './context.js';
import { resultOf } from './run/result.js';
import { chart, initialContext, withOrigins } from './setup.js';

type From = { context: AgentContext };
const driver = ({ context }: From) => ({ driver: context.driver });
const run = ({ context }: From) => ({ driver: context.driver, run: context.run });

// Within a state, transitions stand in order of precedence. Guards are in guards.ts, actions in decisions.ts.
const drawn = chart.createMachine({
  id: 'planchart',
  context: ({ input, self }) => initialContext(input, self.sessionId),
  output: ({ context }) => resultOf(context.run),
  // The executor lives on the root, so calls in flight outlast every change of state.
  invoke: { id: 'executor', src: 'executor', input: driver },
  on: {
    reported: { actions: 'recordReport' },
    interrupted: { guard: 'canAbort', target: '.executing', actions: 'abortRun' },
    attached: { guard: 'isMidRun', target: '.opening' },
    rationed: { actions: 'setCeiling' },
    respond: { actions: 'queueResponse' },
    cancel: { actions: ['noteCancel', sendTo('executor', { type: 'cancel' })] },
  },
  initial: 'opening',
  states: {
    opening: {
      description: 'Claims the run and folds its journal. New and resumed runs take this one path.',
      invoke: {
        id: 'open',
        src: 'open',
        input: ({ context: { driver, input, run, answer, cancelling } }) => ({
          driver,
          target: run.seq ? { resume: run.about.id } : input,
          answer,
          cancel: cancelling,
        }),
        onDone: [
          { guard: 'nothingToDrive', target: 'closing', actions: 'adoptRun' },
          { target: 'deciding', actions: ['adoptRun', 'beginDrive'] },
        ],
        onError: { guard: 'isWaiting', target: 'waiting', actions: 'noteRefusal' },
      },
    },

    deciding: {
      description: 'Picks what the run does next.',
      always: [
        { guard: 'hasStepsInHand', target: 'executing' },
        { guard: 'hasUndoInHand', target: 'undoing' },
        { guard: 'abortMustUndo', target: 'undoing', actions: 'listEffects' },
        { guard: 'isAborting', target: 'closing', actions: 'endRun' },
        { guard: 'haltNeedsPerson', actions: 'askAboutEffects' },
        { guard: 'isHalting', actions: 'abortAsHalted' },
        { guard: 'hasCallsToApprove', target: 'rehearsing' },
        { guard: 'needsPerson', target: 'closing', actions: 'wait' },
        { guard: 'askFailed', target: 'recovering' },
        { guard: 'hasPlanToReview', target: 'reviewing' },
        { guard: 'reuseHidesChange', actions: 'failReuse' },
        { guard: 'hasFinalAnswer', target: 'closing', actions: 'endRun' },
        { target: 'budgeting' },
      ],
    },

    budgeting: {
      description: 'The only way to the planner and the verifier: weighs triggers and budgets first.',
      always: [
        { guard: 'triggerIsFatal', target: 'deciding', actions: 'abortAsFailed' },
        { guard: 'replansSpent', target: 'deciding', actions: 'abortForReplans' },
        { guard: 'askIsOverBudget', target: 'deciding', actions: 'abortForModelBudget' },
        { guard: 'hasTrigger', target: 'replanning', actions: ['startReplan', 'askPlanner'] },
        { guard: 'isMidReplan', target: 'replanning', actions: 'askPlanner' },
        { guard: 'awaitsVerifier', target: 'verifying', actions: 'askVerifier' },
        { target: 'planning', actions: 'askPlanner' },
      ],
    },

    planning: {
      description: 'Asks the planner for the first plan, the next step or the answer.',
      invoke: { id: 'plan', src: 'plan', input: run, onDone: { target: 'deciding', actions: 'recordReply' } },
    },

    replanning: {
      description: 'Asks the planner for a new plan, with the evidence behind a recorded trigger.',
      invoke: { id: 'replan', src: 'plan', input: run, onDone: { target: 'deciding', actions: 'recordReply' } },
    },

    reviewing: {
      description: 'Checks a plan, whoever wrote it. No plan enters the run by another way.',
      invoke: {
        id: 'check',
        src: 'check',
        input: run,
        onDone: [
          { guard: 'choiceFailed', target: 'deciding', actions: 'blockOnChoice' },
          { guard: 'plannerGaveUp', target: 'deciding', actions: 'abortAsImpossible' },
          { guard: 'plannerAsks', target: 'deciding', actions: 'askQuestion' },
          { guard: 'plannerInsists', target: 'deciding', actions: 'abortAsStuck' },
          { guard: 'repairsSpent', target: 'deciding', actions: 'abortAsInvalid' },
          { guard: 'planHasProblems', target: 'deciding', actions: 'refusePlan' },
          { guard: 'planIsOverBudget', target: 'deciding', actions: 'abortForPlanBudget' },
          { guard: 'planNeedsApproval', target: 'deciding', actions: 'proposePlan' },
          { target: 'executing', actions: 'acceptPlan' },
        ],
      },
    },

    executing: {
      description: 'Starts each step the moment that it may, and rests here while calls are in flight.',
      always: [
        { guard: 'hasOutcome', target: 'observing' },
        { guard: 'hasUnknownOutcome', target: 'reconciling' },
        { guard: 'stepAskFailed', target: 'recovering' },
        { guard: 'stepIsCleared', actions: 'startAttempt' },
        { guard: 'stepHasObstacle', target: 'preparing' },
        { guard: 'onlyBackoffLeft', target: 'retrying' },
        { guard: 'nothingInFlight', target: 'deciding' },
      ],
    },

    preparing: {
      description: 'Deals with what stands between the next step and its call.',
      always: [
        { guard: 'innerRunIsUnderWay', target: 'executing', actions: 'continueInnerRun' },
        { guard: 'callWasSkipped', target: 'executing', actions: 'skipStep' },
        { guard: 'repeatIsReusable', target: 'executing', actions: 'reuseOutput' },
        { guard: 'repeatIsAmbiguous', target: 'executing', actions: 'failRepeat' },
        { guard: 'stepIsOverBudget', target: 'executing', actions: 'abortForStepBudget' },
        { guard: 'inputNeedsDeriving', target: 'executing', actions: 'deriveInput' },
        { guard: 'callNeedsApproval', target: 'executing', actions: 'holdForApproval' },
        { target: 'executing', actions: 'prepareInput' },
      ],
    },

    observing: {
      description: 'Judges the outcome of one attempt.',
      always: [
        { guard: 'stepSucceeded', target: 'executing', actions: 'acceptStep' },
        { guard: 'outputIsUnexpected', target: 'executing', actions: 'markUnexpected' },
        { guard: 'observerIsOverBudget', target: 'executing', actions: 'abortForModelBudget' },
        { guard: 'awaitsObserver', target: 'executing', actions: 'askObserver' },
        { guard: 'canRetry', target: 'retrying', actions: 'scheduleRetry' },
        { guard: 'mayHaveHappened', target: 'reconciling', actions: 'markUnknown' },
        { guard: 'retriesExhausted', target: 'executing', actions: 'failAsExhausted' },
        { guard: 'retryIsMoot', target: 'executing', actions: 'dropStep' },
        { target: 'executing', actions: 'failAsToolError' },
      ],
    },

    retrying: {
      description: 'Rests here when waiting out a backoff is all there is to do.',
      always: { guard: 'hasOtherWork', target: 'executing' },
    },

    reconciling: {
      description: 'Finds out whether a call with an unknown outcome happened.',
      always: [
        { guard: 'provedAbsent', target: 'observing', actions: 'clearStep' },
        { guard: 'lookedTooRecently', target: 'retrying', actions: 'scheduleLook' },
        { guard: 'canReconcile', target: 'executing', actions: 'startReconcile' },
        { guard: 'failureWasReported', target: 'executing', actions: 'failAsToolError' },
        { guard: 'isAborting', target: 'executing', actions: 'abandonStep' },
        { target: 'executing', actions: 'raiseDoubt' },
      ],
    },

    recovering: {
      description: 'Deals with a planner, observer, verifier or $derive that gave no usable reply.',
      always: [
        { guard: 'modelRefused', target: 'executing', actions: 'abortAsRefused' },
        { guard: 'canAskAgain', target: 'retrying', actions: 'scheduleAsk' },
        { target: 'executing', actions: 'blockRun' },
      ],
    },

    rehearsing: {
      description: 'Lists the calls that the plan would go on to make, to ask about them together.',
      invoke: { id: 'rehearse', src: 'rehearse', input: run, onDone: { target: 'deciding', actions: 'askAboutCalls' } },
    },

    verifying: {
      description: 'Has the answer judged against the goal.',
      invoke: { id: 'verify', src: 'verify', input: run, onDone: { target: 'deciding', actions: 'recordReply' } },
    },

    undoing: {
      description: 'Takes effects back one at a time, newest first.',
      always: [
        { guard: 'undoIsDue', actions: 'startUndo' },
        { guard: 'canRetryUndo', actions: 'scheduleUndo' },
        { guard: 'undoFailed', actions: 'giveUpUndo' },
        { guard: 'undoIsOver', target: 'executing' },
      ],
    },

    closing: {
      description: 'Flushes the journal and lets go of the run.',
      invoke: {
        id: 'close',
        src: 'close',
        input: driver,
        onDone: [{ guard: 'isWaiting', target: 'waiting' }, { guard: 'isDone', target: 'done' }, { target: 'aborted' }],
      },
    },

    waiting: {
      description: 'Needs a person. Holds no timer and no lock.',
      always: { guard: 'hasCommand', target: 'opening', actions: 'takeCommand' },
      on: { resume: { target: 'opening', actions: 'takeCommand' } },
      invoke: {
        id: 'offer',
        src: 'offer',
        input: ({ context }) => ({ ...run({ context }), skip: context.error !== undefined }),
        onDone: { actions: 'queueOffered' },
      },
    },

    done: { type: 'final', description: 'The run has its answer.' },
    aborted: { type: 'final', description: 'The run fell short, and says why.' },
  },
});

/** The bare chart. `createAgent(...).machine` is this with its actors provided. */
export const agentMachine = chart.createMachine(withOrigins(drawn.config) as never) as unknown as typeof drawn;
