import { memo, useCallback, useMemo, useState } from 'react';
import { isObject } from '../../../machines/json.js';
import { type Call, risks } from '../../../machines/plan/plan.js';
import { tally } from '../../../machines/run/approvals.js';
import { amount, count } from './format.js';
import { Badge, Pager, Scroller, Value } from './parts.js';
import { visible } from './text.js';

type Listed = Call & { warnings?: string[] };

/** Which calls a person has left out, by index. */
export interface Selection {
  skipped: ReadonlySet<number>;
  setSkipped(change: (old: ReadonlySet<number>) => ReadonlySet<number>): void;
}

const pageSize = 100;
/** A longer value gets a block of its own, below the short ones. */
const inlineChars = 48;

/** The short arguments come first, so that no long text pushes an amount out of view. */
function Arguments({ call: { input, pending = [] } }: { call: Call }) {
  const entries = isObject(input) ? Object.entries(input) : input === null ? [] : [['input', input] as const];
  const isShort = ([, value]: (typeof entries)[number]) => JSON.stringify(value).length <= inlineChars;
  return (
    <dl className="arguments">
      {entries.filter(isShort).map(([name, value]) => (
        <div key={name}>
          <dt>{visible(name)}</dt> <dd>{visible(JSON.stringify(value))}</dd>
        </div>
      ))}
      {pending.map((name) => (
        <div key={name}>
          <dt>{visible(name)}</dt>{' '}
          <dd>
            <Badge of="unknown">pending</Badge>
          </dd>
        </div>
      ))}
      {entries
        .filter((entry) => !isShort(entry))
        .map(([name, value]) => (
          <div key={name} className="long">
            <dt>{visible(name)}</dt>
            <dd>
              <Value of={value} lines={typeof value === 'string' ? 1 : 8} />
            </dd>
          </div>
        ))}
    </dl>
  );
}

const TickBox = (props: {
  label: string;
  text: string | number;
  checked: boolean;
  toggle: (() => void) | undefined;
}) => (
  <label>
    <input
      type="checkbox"
      hidden={!props.toggle}
      aria-label={props.label}
      checked={props.checked}
      onChange={() => props.toggle?.()}
    />
    {props.text}
  </label>
);

type Tick = (indexes: number[], isKept: boolean) => void;

const Row = memo((props: { call: Listed; index: number; isKept: boolean; tick: Tick | undefined }) => {
  const { call, index, isKept, tick } = props;
  return (
    <tr data-kept={isKept}>
      <td>
        <TickBox
          label={`Make call ${index + 1}`}
          text={index + 1}
          checked={isKept}
          toggle={tick && !call.undo ? () => tick([index], !isKept) : undefined}
        />
      </td>
      <th scope="row">
        {call.undo && <Badge of="undo" />} <b>{call.tool}</b>{' '}
        <span className="quiet">{call.line && !call.undo ? `line ${call.line}` : call.stepId}</span>{' '}
        {call.risk !== 'low' && <Badge of={call.risk} />}
        {call.warnings?.map((warning) => (
          <Badge key={warning} of="unknown">
            {warning}
          </Badge>
        ))}
      </th>
      <td>
        <Arguments call={call} />
        {call.preview !== undefined && <Value of={call.preview} lines={6} />}
        {call.repeats !== undefined && (
          <p className="notice" data-tone="unknown">
            Repeats step {call.repeats}, which failed but may have had part of its effect.
          </p>
        )}
      </td>
    </tr>
  );
});

function Totals({ calls }: { calls: readonly Call[] }) {
  return (
    <ul className="totals" aria-label="Totals">
      {tally(calls)
        .sort((a, b) => b.totals.length - a.totals.length)
        .map(({ tool, undo, count: times, totals }) => (
          <li key={`${undo} ${tool}`}>
            {count(times)} × {undo && 'undo '}
            {tool}
            {totals.map(({ name, total, currency = '' }) => (
              <span key={`${name} ${currency}`}>
                , {visible(name)} <b>{visible(`${amount(total)} ${currency}`).trim()}</b>
              </span>
            ))}
          </li>
        ))}
    </ul>
  );
}

/** Calls and their totals, the riskiest first, each numbered by its place in the order that they are made. */
export function CallTable({ calls, selection }: { calls: readonly Listed[]; selection: Selection | undefined }) {
  const { skipped, setSkipped } = selection ?? {};
  const [{ search, start }, setView] = useState({ search: '', start: 0 });
  const rows = useMemo(
    () =>
      calls
        .map((call, index) => ({ call, index, text: JSON.stringify(Object.values(call)).toLowerCase() }))
        .sort((a, b) => risks.indexOf(b.call.risk) - risks.indexOf(a.call.risk)),
    [calls],
  );
  const words = search.toLowerCase().match(/\S+/g) ?? [];
  const found = rows.filter(({ text }) => words.every((word) => text.includes(word)));
  const tick = useCallback<Tick>(
    (indexes, isKept) =>
      setSkipped?.((old) => {
        const next = new Set(old);
        for (const index of indexes) next[isKept ? 'delete' : 'add'](index);
        return next;
      }),
    [setSkipped],
  );
  // The plan counts on its undos, so they cannot be left out.
  const optional = found.flatMap(({ call, index }) => (call.undo ? [] : index));
  const isAllKept = optional.every((index) => !skipped?.has(index));
  return (
    <div className="calls">
      {calls.length > 1 && <Totals calls={calls.filter((_, index) => !skipped?.has(index))} />}
      {calls.length > 5 && (
        <div className="toolbar">
          <input
            type="search"
            aria-label="Search the calls"
            placeholder={`Search ${count(calls.length)} calls`}
            value={search}
            onChange={(event) => setView({ search: event.target.value, start: 0 })}
          />
          <Pager
            noun=""
            start={start}
            size={pageSize}
            total={found.length}
            onTurn={(to) => setView({ search, start: to })}
          />
        </div>
      )}
      <Scroller key={`${start} ${search}`} className="call-rows">
        <table>
          <thead>
            <tr>
              <th scope="col">
                <TickBox
                  label={words.length ? 'Make all the calls that match' : 'Make all the calls'}
                  text="#"
                  checked={isAllKept}
                  toggle={setSkipped && (() => tick(optional, !isAllKept))}
                />
              </th>
              <th scope="col">Tool and risk</th>
              <th scope="col">Arguments</th>
            </tr>
          </thead>
          <tbody>
            {found.slice(start, start + pageSize).map(({ call, index }) => (
              <Row key={index} call={call} index={index} isKept={!skipped?.has(index)} tick={setSkipped && tick} />
            ))}
          </tbody>
        </table>
        {!found.length && <p className="empty">No call matches.</p>}
      </Scroller>
    </div>
  );
}
