// Keeps a page that is drawn from one answer up to date.
import { fill, h } from '../core/dom.js';
import { onChange } from '../core/fleet.js';
import { paced, serial } from '../core/live.js';
import { showFailure } from './widgets.js';

/** Estimates, and use, move with the clock even while nothing changes. */
const quietRefresh = 30_000;

/**
 * Gives load, for the page's controls, and the place where a failure shows until a load succeeds.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} work
 * @param {boolean} [followsChanges] is false for a page that only the clock moves
 */
export function refreshing(signal, work, followsChanges = true) {
  const failure = h('div', { class: 'slot' });
  let asked = 0;
  const run = serial(async () => {
    if (signal.aborted) return;
    const answering = asked;
    try {
      await work();
      fill(failure);
      if (answering === asked) failure.classList.remove('asking');
    } catch (error) {
      showFailure(failure, error);
    }
  });
  const refresh = paced(signal, run, 500);
  const timer = setInterval(() => document.hidden || refresh(), quietRefresh);
  signal.addEventListener('abort', () => clearInterval(timer));
  // The page has yet to be put together.
  queueMicrotask(() => (followsChanges ? onChange(signal, refresh) : refresh()));

  /** What follows the failure's place fades until it answers the controls as they now are. */
  function load() {
    asked++;
    failure.classList.add('asking');
    return run();
  }

  return { load, failure };
}
