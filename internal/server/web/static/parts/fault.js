// Marks bad input where it was typed, and leaves the text alone.
import { messageOf, syntaxFaultOf, violationOf } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { capital } from '../core/format.js';

let serial = 0;

/**
 * Makes the place for a control's fault, which is an error or a sentence.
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
  const show = (/** @type {unknown} */ error) => {
    clearTimeout(timer);
    control?.setAttribute('aria-invalid', 'true');
    fill(element, describe(error, Boolean(control)));
  };
  // What is half typed is not yet wrong.
  const showSoon = (/** @type {unknown} */ error) => {
    clearTimeout(timer);
    timer = setTimeout(show, 500, error);
  };
  return { element, clear, show, showSoon };
}

/**
 * Points at the character that a syntax error names. Beside its control, a fault need not name its field.
 * @param {unknown} error
 * @param {boolean} besideControl
 */
function describe(error, besideControl) {
  const syntax = syntaxFaultOf(error);
  if (!syntax) return [(besideControl && violationOf(error)?.description) || messageOf(error)];
  const { text, column, problem } = syntax;
  const characters = [...text];
  const at = Number(column) - 1;
  const place = h('code', {}, characters.slice(0, at).join(''), h('mark', {}, characters[at] ?? ' '), characters.slice(at + 1).join(''));
  return [place, ' ', capital(problem)];
}
