import { type ReactNode, useMemo, useState } from 'react';
import { Rows } from './rows.js';

/** What the row that stands for a group is given. */
export interface Head<Item> {
  group: Item[];
  isOpen: boolean;
  isCurrent: boolean;
  toggle(): void;
}

interface Props<Item> {
  label: string;
  height: number;
  /** Each has at least one item. */
  groups: Item[][];
  /** A group of this many items or more is one row that opens. */
  least: number;
  current: Item | undefined;
  onPick(item: Item): void;
  head(head: Head<Item>): ReactNode;
  children: (item: Item, isCurrent: boolean) => ReactNode;
}

/** `Rows`, with each long loop of a script as one row. A click or Enter opens it. */
export function GroupedRows<Item>({ groups, least, current, onPick, head, children, ...list }: Props<Item>) {
  // A group is known by its first item, which stays as it grows.
  const [opened, setOpened] = useState<unknown[]>([]);
  const isOpen = (group: Item[]) => opened.includes(group[0]);
  const toggle = (group: Item[]) =>
    setOpened(isOpen(group) ? opened.filter((first) => first !== group[0]) : [...opened, group[0]]);
  const rows = useMemo(
    () =>
      groups.flatMap((group): { group: Item[]; item?: Item }[] => {
        const members = () => group.map((item) => ({ group, item }));
        return group.length < least ? members() : [{ group }, ...(isOpen(group) ? members() : [])];
      }),
    [groups, least, opened],
  );
  const index = rows.findLastIndex(({ group, item }) => (item ? item === current : group.includes(current as Item)));
  return (
    <Rows
      {...list}
      items={rows}
      current={index}
      skips={({ group, item }) => !item && isOpen(group)}
      onPick={({ group, item }) => onPick(item ?? (group[0] as Item))}
      onEnter={({ group }) => toggle(group)}
    >
      {({ group, item }, at) =>
        item
          ? children(item, at === index)
          : head({ group, isOpen: isOpen(group), isCurrent: at === index, toggle: () => toggle(group) })
      }
    </Rows>
  );
}
