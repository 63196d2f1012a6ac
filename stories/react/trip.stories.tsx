import type { Meta, StoryObj } from '@storybook/react-vite';
import { useState } from 'react';
import { Trip, tripAgent } from './trip.js';

function FreshTrip({ latencyMs }: { latencyMs: number }) {
  const [agent] = useState(() => tripAgent(() => new Promise((resolve) => setTimeout(resolve, latencyMs))));
  return <Trip agent={agent} />;
}

export default {
  title: 'React/A run in a component',
  component: FreshTrip,
  render: ({ latencyMs }) => <FreshTrip key={latencyMs} latencyMs={latencyMs} />,
} satisfies Meta<typeof FreshTrip>;

/** The agent runs in the page, under StrictMode: it retries a hotel, replans, and asks before it pays. */
export const Travel: StoryObj<typeof FreshTrip> = { args: { latencyMs: 300 } };
