// The small pieces that pages are built from.
import { fill, h } from '../core/dom.js';
import { codeOf, messageOf } from '../core/api.js';
import { capital, percent, usedOf } from '../core/format.js';

/** @typedef {import('../core/dom.js').Child} Child */

/** @type {Record<string, string[]>} */
const tones = {
  good: ['up', 'running', 'ready', 'placed', 'placeable'],
  done: ['succeeded', 'done'],
  wait: ['pending', 'waiting', 'cordoned', 'draining', 'stopping', 'drift', 'unknown', 'blocked', 'not ready', 'pulling', 'rolling back', 'avoided', 'suspected'],
  bad: ['down', 'faulty', 'failed', 'lost', 'impossible', 'halted', 'crash loop', 'rolled back'],
};

/**
 * A state as a word and a shape, so that its colour is never all that tells.
 * @param {string} state
 */
export function badge(state) {
  const word = state.toLowerCase().replace('_', ' ');
  return h('span', { class: `badge ${Object.keys(tones).find((tone) => tones[tone].includes(word)) ?? ''}` }, capital(word));
}

/** @param {number} share */
export const bar = (share) => h('span', { class: 'bar' }, h('i', { '--share': Math.min(share || 0, 1).toFixed(3) }));

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child[]} detail
 */
export const stat = (label, value, ...detail) =>
  h('div', { class: 'stat' }, h('span', { class: 'label' }, label), h('strong', {}, value), h('div', { class: 'detail' }, ...detail));

/**
 * @param {string} label
 * @param {string} resource
 * @param {import('../core/fleet.js').Usage} usage
 */
export const usageStat = (label, resource, usage) =>
  usage.capacity > 0 && stat(label, percent(usage), usedOf(resource, usage), bar(usage.used / usage.capacity));

/**
 * @param {Child} title
 * @param {Child[]} body
 */
export const card = (title, ...body) => h('section', { class: 'card' }, h('h2', {}, title), ...body);

/**
 * A row is known by the link that is its first cell, and a click anywhere on the row follows that.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const row = (/** @type {Child[]} */ cells) =>
    h('tr', { 'data-key': cells[0] instanceof HTMLAnchorElement && cells[0].hash }, cells.map((cell) => h('td', {}, cell)));
  return h('div', { class: 'scroll', 'data-key': 'table' }, h('table', { 'data-key': 'table' },
    h('thead', {}, h('tr', {}, headings.map((heading) => h('th', { scope: 'col' }, heading)))),
    h('tbody', { 'data-key': 'rows', click: openRow }, rows.map(row))));
}

/** @param {MouseEvent & {target: Element}} event */
function openRow({ target }) {
  if (target.closest('a, button, input, select, summary') || getSelection()?.type === 'Range') return;
  target.closest('tr[data-key]')?.querySelector('a')?.click();
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => h('div', { class: 'empty' }, h('h2', {}, title), ...advice);

/** @param {Child[]} text */
export const muted = (...text) => h('p', { class: 'muted' }, ...text);

/** @param {string} text */
export const code = (text) => h('code', {}, text);

/** @param {string} value */
export const shownValue = (value) => value || h('em', { class: 'muted' }, 'no value');

/** @param {Child[]} text */
export const notice = (...text) => h('p', { class: 'notice' }, h('span', {}, ...text));

export const loading = () => h('p', { class: 'loading', role: 'status' }, 'Loading…');

/**
 * @param {string} label
 * @param {() => unknown} click
 */
export const button = (label, click, kind = '') => h('button', { type: 'button', class: kind, click }, label);

/**
 * @param {string} label
 * @param {Child} control
 */
export const labelled = (label, control) => h('label', { class: 'field' }, h('span', { class: 'label' }, label), control);

/**
 * @param {string} name
 * @param {import('../core/dom.js').Props} props
 */
export const textInput = (name, props = {}) => h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...props });

/**
 * Sets a menu's choices, as pairs of value and text. It keeps the chosen one even if that is not among them.
 * @param {HTMLSelectElement} menu
 * @param {string[][]} choices
 * @param {string} chosen
 */
export function offer(menu, choices, chosen) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  fill(menu, all.map(([value, text]) => h('option', { value }, text)));
  menu.value = chosen;
  return menu;
}

/**
 * Shows why a page cannot load. While the server is away, the page keeps what it has.
 * @param {Element} element
 * @param {unknown} error
 */
export function showFailure(element, error) {
  if (['unavailable', 'unauthenticated'].includes(codeOf(error))) return;
  if (!codeOf(error)) reportError(error);
  fill(element, empty(codeOf(error) === 'not_found' ? 'Not found' : 'This cannot be shown', muted(capital(messageOf(error)))));
}

/** @param {string} text */
export function toast(text) {
  const note = h('p', { class: 'toast' }, text);
  document.getElementById('toasts')?.append(note);
  setTimeout(() => note.remove(), 5000);
}
