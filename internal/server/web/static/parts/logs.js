// A job's output as it is written.
import { messageOf } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { follow } from '../core/live.js';

const mostLines = 2000;
const longestLine = 4000;
// eslint-disable-next-line no-control-regex
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/**
 * @param {string} jobId
 * @param {AbortSignal} signal
 */
export function logView(jobId, signal) {
  const screen = h('div', { class: 'log', tabindex: 0, role: 'log', 'aria-live': 'off', 'aria-label': 'Output' });
  const status = h('span', { class: 'muted' }, 'Following');
  /** @type {Record<string, {stdout: number, stderr: number}>} */
  const from = {};
  /** @typedef {{index: number, kind: string, text: string, element?: HTMLElement}} Line */
  /** @type {Map<string, {decoder: TextDecoder, open?: Line}>} */
  const sources = new Map();
  /** @type {Set<Line>} lines to draw in the next frame */
  const changed = new Set();

  function take(/** @type {Api.LogPiece} */ { instance, index, stderr, offset, data, problem }) {
    if (problem) touch({ index, kind: 'problem', text: problem });
    if (!data) return;
    const kind = stderr ? 'stderr' : 'stdout';
    const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    (from[instance] ??= { stdout: 0, stderr: 0 })[kind] = Number(offset) + bytes.length;
    const source = sources.get(instance + kind) ?? { decoder: new TextDecoder() };
    sources.set(instance + kind, source);
    for (const [part] of source.decoder.decode(bytes, { stream: true }).matchAll(/[^\n]+\n?|\n/g)) {
      const line = source.open ?? { index, kind, text: '' };
      // A progress bar rewrites its line after each carriage return.
      line.text = (line.text + part).replace(/\r?\n$/, '').replace(/^.*\r(?=.)/s, '');
      source.open = part.endsWith('\n') || line.text.length > longestLine ? undefined : line;
      touch(line);
    }
  }

  function touch(/** @type {Line} */ line) {
    if (changed.size === 0) requestAnimationFrame(draw);
    changed.add(line);
  }

  function draw() {
    const atEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 24;
    for (const line of [...changed].slice(-mostLines)) {
      line.element ??= screen.appendChild(h('div', { class: line.kind, 'data-index': line.index }));
      line.element.textContent = line.text.replace(terminalCodes, '');
    }
    changed.clear();
    while (screen.childElementCount > mostLines) screen.firstElementChild?.remove();
    screen.classList.toggle('cut', screen.childElementCount === mostLines);
    if (atEnd) screen.scrollTop = screen.scrollHeight;
  }

  follow('Logs', () => ({ jobId, follow: true, from }), signal, take).then(
    () => fill(status, 'Ended'),
    (error) => fill(status, messageOf(error)));
  return h('section', { class: 'card' }, h('header', {}, h('h2', {}, 'Logs'), status), screen);
}
