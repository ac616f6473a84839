// A field for a selector, with completion and a place for its fault.
import { fill, h } from '../core/dom.js';
import { valueCounts } from '../core/fleet.js';
import { complete } from './complete.js';
import { faultOf } from './fault.js';
import { textInput } from './widgets.js';

/**
 * @param {object} options
 * @param {string} options.label
 * @param {string} options.value
 * @param {string} options.placeholder
 * @param {() => unknown} options.changed
 * @param {() => import('./complete.js').Vocabulary | undefined} [options.labels] is offered in place of attributes
 */
export function selectorField({ label, value, placeholder, changed, labels }) {
  const input = textInput('selector', { value, placeholder, class: 'mono', role: 'combobox', 'aria-label': label, 'aria-autocomplete': 'list' });
  const fault = faultOf(input);
  const list = h('ul', { class: 'suggestions', role: 'listbox', id: `${fault.element.id}-list`, tabindex: -1, 'aria-label': 'Suggestions' });
  /** @type {ReturnType<typeof complete>} */
  let offered = { start: 0, suggestions: [] };
  let active = -1;

  function draw() {
    list.hidden = offered.suggestions.length === 0;
    fill(list, offered.suggestions.map(({ text, hint }, i) =>
      h('li', { role: 'option', id: `${list.id}-${i}`, 'aria-selected': String(i === active), click: () => accept(i) },
        h('span', { class: 'mono' }, text), h('small', {}, hint))));
    input.setAttribute('aria-expanded', String(!list.hidden));
    input.setAttribute('aria-activedescendant', active < 0 ? '' : `${list.id}-${active}`);
    list.children[active]?.scrollIntoView({ block: 'nearest' });
  }

  function suggest() {
    const vocabulary = labels?.();
    offered = complete(input.value.slice(0, input.selectionStart ?? 0), vocabulary ?? valueCounts(), vocabulary ? 'job' : 'node');
    active = -1;
    draw();
  }

  function close() {
    offered.suggestions = [];
    active = -1;
    draw();
  }

  function accept(/** @type {number} */ i) {
    const caret = input.selectionStart ?? 0;
    const tail = /^[\w./+-]*/.exec(input.value.slice(caret))?.[0] ?? '';
    input.setRangeText(offered.suggestions[i].text, offered.start, caret + tail.length, 'end');
    close();
    changed();
  }

  input.setAttribute('aria-controls', list.id);
  input.addEventListener('input', () => {
    changed();
    suggest();
  });
  input.addEventListener('click', suggest);
  input.addEventListener('blur', close);
  input.addEventListener('keydown', (event) => {
    const count = offered.suggestions.length;
    if (event.key === 'ArrowDown' && !count) suggest();
    else if (count && (event.key === 'ArrowDown' || event.key === 'ArrowUp')) {
      active = event.key === 'ArrowDown' ? (active + 1) % count : (Math.max(active, 0) + count - 1) % count;
      draw();
    } else if (active >= 0 && (event.key === 'Enter' || event.key === 'Tab')) accept(active);
    else if (count && (event.key === 'Escape' || event.key === 'Enter')) close();
    else return;
    event.preventDefault();
  });
  // Or the field would lose the focus, and close the list, before the click.
  list.addEventListener('mousedown', (event) => event.preventDefault());
  draw();
  return { input, fault, element: h('div', { class: 'selector' }, input, fault.element, list) };
}
