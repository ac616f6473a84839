// Keeps pages up to date at a bounded cost to the server.
import { codeOf, stream } from './api.js';

/** A stream with heartbeats has missed at least two in this time. */
const longestSilence = 5000;

/**
 * Follows a stream until it ends or is refused, and reconnects in between. A hidden
 * tab lets go of it: a browser has only six plain HTTP connections for all its tabs.
 * @template {keyof Api.Streams} M
 * @param {M} method
 * @param {() => object} request is asked anew for each connection
 * @param {AbortSignal} signal
 * @param {(message: Api.Streams[M]) => void} take
 * @param {() => void} [lost] is for a stream with heartbeats, and is called when it breaks or falls silent
 */
export async function follow(method, request, signal, take, lost) {
  for (let delay = 250; !signal.aborted; ) {
    const attempt = new AbortController();
    const until = AbortSignal.any([signal, attempt.signal]);
    document.addEventListener('visibilitychange', () => document.hidden && attempt.abort(), { signal: until });
    // A paused server or a dead link breaks no connection. The first message may be large, so its connection is kept.
    let silence = setTimeout(() => lost?.(), longestSilence);
    const giveUp = () => {
      lost?.();
      attempt.abort();
    };
    until.addEventListener('abort', () => clearTimeout(silence));
    try {
      for await (const message of stream(method, request(), until)) {
        if (signal.aborted) return;
        delay = 250;
        clearTimeout(silence);
        if (lost && !until.aborted) silence = setTimeout(giveUp, longestSilence);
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

/**
 * Keeps the answer to one input from standing as that to the next. If a change to
 * the input is not answered soon, or cannot be, outdated must take the old answer away.
 * @param {() => Promise<void>} ask shows an answer or a refusal, and throws if the server is unavailable
 * @param {() => unknown} outdated
 */
export function answering(ask, outdated) {
  let inputs = 0;
  let answered = 0;
  let overdue = 0;
  const refresh = serial(async () => {
    const input = inputs;
    try {
      await ask();
      answered = input;
      if (input === inputs) clearTimeout(overdue);
    } catch (error) {
      if (codeOf(error) !== 'unavailable') throw error;
      if (answered !== inputs) outdated();
    }
  });
  function changed() {
    inputs++;
    clearTimeout(overdue);
    overdue = setTimeout(outdated, 700);
    return refresh();
  }
  return { refresh, changed };
}
