// A generated task, in the form of ../../eval/tasks.mjs, so that model cost can be measured at any size with no data.
const cities = ['Lisbon', 'Oslo', 'Kyoto', 'Quito', 'Accra', 'Perth', 'Tunis'];
const goods = ['desk lamp', 'wool blanket', 'steel kettle', 'garden hose', 'paper notebook'];
const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const text = { type: 'string' };

const tools = {
  get_order: {
    description: 'Fetch one order by its number',
    input: object({ number: { type: 'integer' } }),
    output: object({ parcel: text, city: text, items: { type: 'array' } }),
  },
  track_parcel: { description: 'Find where a parcel is now', input: object({ parcel: text }) },
};

/** About 1 KB. */
const records = (i, make) => Array.from({ length: 10 }, (_, j) => make(i * 31 + j * 7, j));

function stepOf(_, at) {
  const [id, i] = [`s${at + 1}`, at >> 1];
  const parcel = `PX${48_000 + i * 37}`;
  if (at % 2 === 0) {
    const items = records(i, (n, j) => ({
      sku: `SKU-${1000 + n}`,
      name: goods[n % goods.length],
      quantity: 1 + (j % 3),
      price: 9.5 + n,
      warehouse: cities[n % cities.length],
      wrapped: false,
    }));
    const input = { number: 7000 + i };
    return { id, tool: 'get_order', args: input, needs: [], input, output: { parcel, city: cities[i % 7], items } };
  }
  const scans = records(i, (n, j) => ({
    at: `2025-03-${10 + j}T08:${10 + (n % 50)}:00Z`,
    place: `${cities[n % cities.length]} sorting centre`,
    status: 'in transit',
    late: false,
  }));
  const args = { parcel: { $from: `s${at}/parcel` } };
  return { id, tool: 'track_parcel', args, needs: [`s${at}`], input: { parcel }, output: { parcel, scans } };
}

/** Fetches orders and tracks the parcel of each: `size` steps, two deep. */
export function ordersTask(size) {
  const steps = Array.from({ length: size }, stepOf);
  const numbers = steps.flatMap(({ input }) => input.number ?? []).join(', ');
  return { goal: `Where are these orders now? ${numbers}`, tools, steps, answer: 'done' };
}
