// Keeps pages up to date at a bounded cost to the server.
import { codeOf, stream } from './api.js';

/**
 * Follows a stream until it ends or is refused, and reconnects in between. A hidden
 * tab lets go of it: a browser has only six plain HTTP connections for all its tabs.
 * @template {keyof Api.Streams} M
 * @param {M} method
 * @param {() => object} request is asked anew for each connection
 * @param {AbortSignal} signal
 * @param {(message: Api.Streams[M]) => void} take
 * @param {() => void} [lost]
 */
export async function follow(method, request, signal, take, lost) {
  for (let delay = 250; !signal.aborted; ) {
    const attempt = new AbortController();
    const until = AbortSignal.any([signal, attempt.signal]);
    document.addEventListener('visibilitychange', () => document.hidden && attempt.abort(), { signal: until });
    try {
      for await (const message of stream(method, request(), until)) {
        if (signal.aborted) return;
        delay = 250;
        take(message);
        if (document.hidden) attempt.abort();
      }
      return;
    } catch (error) {
      if (codeOf(error) !== 'unavailable') throw error;
      if (!until.aborted) {
        lost?.();
        await new Promise((wake) => setTimeout(wake, delay));
        delay = Math.min(2 * delay, 4000);
      }
    } finally {
      attempt.abort();
    }
    if (document.hidden) await new Promise((wake) => document.addEventListener('visibilitychange', wake, { once: true }));
  }
}

/**
 * Wraps work so that runs never overlap. Calls during a run make one more run after it, and end with that.
 * @param {() => Promise<void>} work
 */
export function serial(work) {
  /** @type {Promise<void> | undefined} */
  let running;
  let wanted = false;
  async function run() {
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = undefined;
    }
  }
  return () => {
    wanted = true;
    running ??= Promise.resolve().then(run);
    return running;
  };
}

/**
 * Wraps a refresh so that, past its first half second, it takes at most a twentieth of the time.
 * A question that is dear to the server is so asked less often, but only while it is asked again and again.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} refresh
 */
export function paced(signal, refresh, leastRest = 0) {
  const credit = 10_000;
  let paidOffAt = 0;
  return serial(async () => {
    if (signal.aborted) return;
    const began = performance.now();
    await refresh();
    const now = performance.now();
    paidOffAt = Math.min(Math.max(paidOffAt, began) + 20 * (now - began), now + 2 * credit);
    await new Promise((wake) => setTimeout(wake, Math.max(paidOffAt - now - credit, leastRest)));
  });
}
