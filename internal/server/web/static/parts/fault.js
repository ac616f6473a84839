// Marks bad input where it was typed, and leaves the text alone.
import { fill, h } from '../core/dom.js';
import { capital } from '../core/format.js';

let serial = 0;

/**
 * Makes the place for a control's fault.
 * @param {HTMLElement} [control]
 */
export function faultOf(control) {
  const element = h('div', { class: 'fault', id: `fault-${serial++}`, role: 'alert' });
  control?.setAttribute('aria-describedby', element.id);
  let timer = 0;
  const clear = () => {
    clearTimeout(timer);
    control?.removeAttribute('aria-invalid');
    fill(element);
  };
  const show = (/** @type {string} */ message) => {
    clearTimeout(timer);
    control?.setAttribute('aria-invalid', 'true');
    fill(element, describe(message));
  };
  // What is half typed is not yet wrong.
  const showSoon = (/** @type {string} */ message) => {
    clearTimeout(timer);
    timer = setTimeout(show, 500, message);
  };
  return { element, clear, show, showSoon };
}

/**
 * Points at the character that a syntax error names.
 * @param {string} message
 */
function describe(message) {
  const [, column, text, problem] = /column (\d+) of '(.*?)': (.*)/s.exec(message) ?? [];
  if (!column) return [message];
  const characters = [...text];
  const at = Number(column) - 1;
  const place = h('code', {}, characters.slice(0, at).join(''), h('mark', {}, characters[at] ?? ' '), characters.slice(at + 1).join(''));
  return [place, ' ', capital(problem)];
}
