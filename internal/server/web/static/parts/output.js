// The end of an output, as it is written.
import { messageOf } from '../core/api.js';
import { h } from '../core/dom.js';
import { follow } from '../core/live.js';

const mostLines = 2000;
const longestLine = 4000;
// Past this, a connection may be far behind. The next one starts at the end again, which is all that the screen keeps.
const mostBytes = 1 << 20;
// eslint-disable-next-line no-control-regex
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** @typedef {{index: number, kind: string, text: string, element?: HTMLElement}} Line */

/**
 * @param {{instance?: string, jobId?: string, follow?: boolean, tail?: number, tailBytes?: number}} wanted
 * @param {AbortSignal} signal
 */
export function output(wanted, signal) {
  const screen = h('div', { class: 'log', tabindex: 0, role: 'log', 'aria-live': 'off', 'aria-label': 'Output', 'aria-busy': 'true' });
  screen.classList.toggle('merged', !wanted.instance);
  /** @type {Set<Line>} lines to draw in the next frame */
  const changed = new Set();
  let isStale = false;

  /** Follows the output from its last lines on, and tells whether it gave up for their number. */
  async function connect() {
    const overrun = new AbortController();
    /** @type {{tailAt?: string, from: Record<string, {stdout: number, stderr: number}>}} */
    const resume = { from: {} };
    const split = lineSplitter();
    let taken = 0;
    const request = () => ({ tail: mostLines, tailBytes: mostBytes / 4, ...wanted, ...resume });
    await follow('Logs', request, AbortSignal.any([signal, overrun.signal]), ({ tailAt, instance, index, start, stderr, offset, data, problem }) => {
      resume.tailAt ??= tailAt;
      if (instance) screen.removeAttribute('aria-busy');
      if (problem) touch({ index, kind: 'problem', text: problem });
      if (start) resume.from[instance] = { stdout: Number(start.stdout), stderr: Number(start.stderr) };
      if (start && Number(start.stdout) + Number(start.stderr) > 0) screen.classList.add('cut');
      if (!data) return;
      const kind = stderr ? 'stderr' : 'stdout';
      const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
      (resume.from[instance] ??= { stdout: 0, stderr: 0 })[kind] = Number(offset) + bytes.length;
      split(instance, index, kind, bytes).forEach(touch);
      taken += bytes.length;
      if (taken > mostBytes) overrun.abort();
    });
    return overrun.signal.aborted;
  }

  async function run() {
    while (await connect()) {
      await new Promise((wake) => setTimeout(wake, 500));
      changed.clear();
      isStale = true;
    }
  }

  function touch(/** @type {Line} */ line) {
    if (changed.size === 0) requestAnimationFrame(draw);
    changed.add(line);
  }

  function draw() {
    if (changed.size === 0) return;
    const atEnd = isStale || screen.scrollHeight - screen.scrollTop - screen.clientHeight < 24;
    if (isStale) screen.replaceChildren();
    isStale = false;
    for (const line of [...changed].slice(-mostLines)) {
      line.element ??= screen.appendChild(h('div', { class: line.kind, 'data-index': line.index }));
      line.element.textContent = line.text.replace(terminalCodes, '');
    }
    changed.clear();
    for (let extra = screen.childElementCount - mostLines; extra > 0; extra--) screen.firstElementChild?.remove();
    if (screen.childElementCount === mostLines) screen.classList.add('cut');
    if (atEnd) screen.scrollTop = screen.scrollHeight;
  }

  run()
    .catch((error) => touch({ index: 0, kind: 'problem', text: messageOf(error) }))
    .then(() => screen.removeAttribute('aria-busy'));
  return screen;
}

/** Gives a function that takes a stream's next bytes, and gives the lines that they begin or lengthen. */
function lineSplitter() {
  /** @type {Map<string, {decoder: TextDecoder, open?: Line}>} */
  const sources = new Map();
  return (/** @type {string} */ instance, /** @type {number} */ index, /** @type {string} */ kind, /** @type {Uint8Array} */ bytes) => {
    const source = sources.get(instance + kind) ?? { decoder: new TextDecoder() };
    sources.set(instance + kind, source);
    return [...source.decoder.decode(bytes, { stream: true }).matchAll(/[^\n]+\n?|\n/g)].map(([part]) => {
      const line = source.open ?? { index, kind, text: '' };
      // A progress bar rewrites its line after each carriage return.
      line.text = (line.text + part).replace(/\r?\n$/, '').replace(/^.*\r(?=.)/s, '');
      source.open = part.endsWith('\n') || line.text.length > longestLine ? undefined : line;
      return line;
    });
  };
}

/**
 * The last few lines of one ended instance after another. They are fetched once for each.
 * @param {AbortSignal} signal
 */
export function lastLines(signal) {
  const element = h('div', { class: 'slot last-lines' });
  let shown = { id: '', end: new AbortController() };
  /** @param {string} id is empty for none */
  function show(id) {
    if (id === shown.id) return;
    shown.end.abort();
    shown = { id, end: new AbortController() };
    element.replaceChildren(...(id ? [output({ instance: id, tail: 12, tailBytes: 4096 }, AbortSignal.any([signal, shown.end.signal]))] : []));
  }
  return { element, show };
}
