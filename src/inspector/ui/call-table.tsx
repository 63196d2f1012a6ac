import { memo, useCallback, useMemo, useState } from 'react';
import { isObject, type Json } from '../../../machines/json.js';
import { type Risk, risks } from '../../../machines/plan/plan.js';
import { count } from './format.js';
import { Badge, Pager, Scroller, Value } from './parts.js';
import { visible } from './text.js';

export interface Call {
  tool: string;
  input: Json;
  risk: Risk;
  stepId?: string;
  pending?: string[];
  preview?: string;
  undo?: true;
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
              <Value of={value} lines={typeof value === 'string' ? 2 : 8} />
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

const Row = memo((props: { call: Call; index: number; isKept: boolean; tick: Tick | undefined }) => {
  const { call, index, isKept, tick } = props;
  return (
    <tr data-kept={isKept}>
      <td>
        <TickBox
          label={`Make call ${index + 1}`}
          text={index + 1}
          checked={isKept}
          toggle={tick && (() => tick([index], !isKept))}
        />
      </td>
      <th scope="row">
        {call.undo && <Badge of="undo" />} <b>{call.tool}</b> <span className="quiet">{call.stepId}</span>{' '}
        {call.risk !== 'low' && <Badge of={call.risk}>{call.risk} risk</Badge>}
      </th>
      <td>
        <Arguments call={call} />
        {call.preview !== undefined && <Value of={call.preview} lines={6} />}
      </td>
    </tr>
  );
});

interface Props {
  calls: readonly Call[];
  /** The indexes of the calls that are left out. */
  skipped: ReadonlySet<number>;
  /** Absent if the calls can only be read. */
  setSkipped: ((change: (old: ReadonlySet<number>) => ReadonlySet<number>) => void) | undefined;
}

/** The calls of an approval, the riskiest first, each numbered by its place in the order that they will be made. */
export function CallTable({ calls, skipped, setSkipped }: Props) {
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
  const isAllKept = found.every(({ index }) => !skipped.has(index));
  return (
    <div className="calls">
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
                  toggle={
                    setSkipped &&
                    (() =>
                      tick(
                        found.map(({ index }) => index),
                        !isAllKept,
                      ))
                  }
                />
              </th>
              <th scope="col">Tool</th>
              <th scope="col">Arguments</th>
            </tr>
          </thead>
          <tbody>
            {found.slice(start, start + pageSize).map(({ call, index }) => (
              <Row key={index} call={call} index={index} isKept={!skipped.has(index)} tick={setSkipped && tick} />
            ))}
          </tbody>
        </table>
        {!found.length && <p className="empty">No call matches.</p>}
      </Scroller>
    </div>
  );
}
