import type { Decision, Plan, PlanRequest, Step, StepResult } from 'planchart';
import type { Offer, Order } from './providers.js';

const city = 'Lisbon';

/** It has no answer, as the total is not known yet: once its steps are done, the planner is asked again. */
const firstPlan: Plan = {
  steps: [
    { id: 'flights', tool: 'searchFlights', args: { city }, description: 'Find flights' },
    { id: 'hotels', tool: 'searchHotels', args: { city }, description: 'Find hotels' },
    {
      id: 'flight',
      tool: 'bookFlight',
      args: { offerId: { $from: 'flights/0/id' } },
      description: 'Book the cheapest flight',
    },
    {
      id: 'hotel',
      tool: 'bookHotel',
      args: { offerId: { $from: 'hotels/0/id' } },
      description: 'Book the cheapest hotel',
    },
  ],
};

function outputOf<Output>(steps: StepResult[], tool: string): Output | undefined {
  return steps.find((step) => step.tool === tool && step.status === 'succeeded')?.output as Output | undefined;
}

/** Stands in for a model. It keeps no state: all that it knows of a failure, it reads from the request. */
export function travelPlanner({ reason, steps, replans }: PlanRequest): Decision {
  if (reason === 'start') return firstPlan;
  const replan = reason === 'continue' ? undefined : replans.at(-1);
  const failed = steps.find(({ id }) => id === replan?.stepId);
  // These rules cannot read feedback, so they take any to mean that the hotel is not wanted.
  const turnedDown = replans.filter(({ trigger }) => trigger === 'plan-rejected').length;
  if (replan && replan.trigger !== 'plan-rejected' && failed?.tool !== 'bookHotel') {
    return { impossible: `These rules know a way round a hotel that fails, but not round this: ${replan.message}` };
  }

  const flight = outputOf<Order>(steps, 'bookFlight');
  const booked = outputOf<Order>(steps, 'bookHotel');
  const tried = steps.filter(({ tool }) => tool === 'bookHotel').map(({ input }) => input as { offerId: string });
  const next = outputOf<Offer[]>(steps, 'searchHotels')?.filter(({ id }) => !tried.some((one) => one?.offerId === id))[
    turnedDown
  ];
  const hotel = booked ? { ...booked, name: booked.item } : next;
  if (!flight || !hotel) return { impossible: `No hotel in ${city} can be booked.` };

  const amountEur = flight.priceEur + hotel.priceEur;
  const book: Step = { id: 'stay', tool: 'bookHotel', args: { offerId: hotel.id }, description: `Book ${hotel.name}` };
  const pay: Step = { id: 'payment', tool: 'pay', args: { amountEur }, description: `Pay €${amountEur} for the trip` };
  const stay = booked?.id ?? '{{stay/id}}';
  return {
    ...(failed && {
      analysis: `The hotel failed ${failed.attempts} times (${failed.errors.at(-1)?.message}). Keep ${flight.item}, and book the next cheapest hotel.`,
    }),
    steps: booked ? [pay] : [book, pay],
    answer: {
      $template: `Booked ${flight.item} (${flight.id}) and three nights at ${hotel.name} (${stay}), and paid €${amountEur} ({{payment/id}}).`,
    },
  };
}
