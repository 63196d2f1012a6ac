// A worker process, on the built package. It tells its parent when it is ready, and why any drive of its failed.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { temporalWorker } from 'planchart/temporal';
import { fleetAgent } from './fleet-agent.mjs';

const { agent: settings, freeze, ...options } = JSON.parse(process.argv[2]);
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));

function log({ level, message, meta }) {
  if (message === 'Activity failed') process.send({ failure: meta.error.type });
  else if (level === 'ERROR' && meta?.sdkComponent !== 'core') console.error(message, meta);
}
Runtime.install({ logger: new DefaultLogger('DEBUG', log), telemetryOptions: { logging: { forward: {} } } });

const freezeIf = (isTime) => isTime && process.kill(process.pid, 'SIGSTOP');
const agent = fleetAgent({
  ...settings,
  onEvent: freeze && ((event) => freezeIf(freeze === 'intent' && event.type === 'attempt.started')),
  beforeCall: () => freezeIf(freeze === 'call'),
});
const worker = await temporalWorker({ agent, ...options });
process.send({ ready: true });
await worker.stopped;
await agent.store.close();
process.channel.unref();
