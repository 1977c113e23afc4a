import { setTimeout } from 'node:timers/promises';

const PATIENCE_MS = 60_000;

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(what, probe) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await setTimeout(10);
  }
}
