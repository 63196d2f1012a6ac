// The small pieces that several panes are made of.
import { type ReactNode, useMemo, useState } from 'react';
import { count } from './format.js';

export const Badge = ({ of, children = of }: { of: string; children?: ReactNode }) => (
  <span className="badge" data-tone={of}>
    {children}
  </span>
);

export const Empty = ({ title, children }: { title: string; children?: ReactNode }) => (
  <div className="empty">
    <strong>{title}</strong>
    <p>{children}</p>
  </div>
);

export const Problem = ({ children }: { children: ReactNode }) =>
  children && (
    <p className="notice" data-tone="failed" role="alert">
      {children}
    </p>
  );

export const Pane = (props: { name: string; head?: ReactNode; tools?: ReactNode; children: ReactNode }) => (
  <section className={`pane ${props.name.toLowerCase()}-pane`} aria-label={props.name}>
    <header>
      {props.head ?? <h2>{props.name}</h2>}
      {props.tools}
    </header>
    {props.children}
  </section>
);

export const Section = ({ title, children }: { title: string; children: ReactNode }) => (
  <div className="section">
    <h3>{title}</h3>
    {children}
  </div>
);

/** Its content is made only once it is opened. */
export function Folded({ title, children }: { title: string; children: () => ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="section" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && children()}
    </details>
  );
}

export type Fact = [name: string, value: string | number | boolean | undefined];

export const Facts = ({ facts }: { facts: Fact[] }) => (
  <dl className="facts">
    {facts.map(
      ([name, value]) =>
        value !== undefined && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === 'boolean' ? (value ? 'yes' : 'no') : value}</dd>
          </div>
        ),
    )}
  </dl>
);

/** The first few items, and a button for more. */
export function Some<Item>(props: { items: readonly Item[]; children: (item: Item) => ReactNode }) {
  const [most, setMost] = useState(30);
  const left = props.items.length - most;
  return (
    <>
      {props.items.slice(0, most).map(props.children)}
      {left > 0 && (
        <button type="button" className="link" onClick={() => setMost(most * 4)}>
          Show more ({count(left)} left)
        </button>
      )}
    </>
  );
}

const previewChars = 2500;

/** Indented JSON, with the names of its fields set apart. */
const withKeys = (json: string): ReactNode[] =>
  json.split(/(?<=^ +)("(?:[^"\\\n]|\\.)*":)/m).map((part, i) => (i % 2 ? <i key={i}>{part}</i> : part));

/** Text as it is, and anything else as JSON. */
export function Value({ of }: { of: unknown }) {
  const text = useMemo(
    // Characters that reorder text could make an input read as something that it is not.
    () =>
      (typeof of === 'string' ? of : JSON.stringify(of, null, 2)).replace(/[\u202a-\u202e\u2066-\u2069]/g, '\ufffd'),
    [of],
  );
  const [expanded, expand] = useState<string>();
  if (expanded === text) return <pre>{text}</pre>;
  const preview = text.slice(0, previewChars);
  return (
    <pre>
      {typeof of === 'string' ? preview : withKeys(preview)}
      {text.length > previewChars && (
        <button type="button" className="link" onClick={() => expand(text)}>
          … Show all {count(text.length)} characters
        </button>
      )}
    </pre>
  );
}
