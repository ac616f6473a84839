// A selector that narrows a page. While it is half typed, the page goes on by the last one that was whole.
import { call, codeOf } from '../core/api.js';
import { h } from '../core/dom.js';
import { serial } from '../core/live.js';
import { remember } from '../core/route.js';
import { selectorField } from './selector.js';

/**
 * @param {URLSearchParams} query
 * @param {() => unknown} changed
 */
export function nodeFilter(query, changed) {
  const field = selectorField({ label: 'Nodes', value: query.get('select') ?? '', placeholder: 'All, or a selector such as rack=r1', changed: typed });
  let checked = '';
  let good = '';

  async function check() {
    const text = field.input.value.trim();
    if (text === checked) return good;
    try {
      if (text) await call('FindNodes', { selector: text });
      field.fault.clear();
      good = text;
    } catch (error) {
      if (codeOf(error) !== 'invalid_argument') throw error;
      field.fault.showSoon(error);
    }
    checked = text;
    return good;
  }

  // The page's question may be dear, so a burst of keys asks it once.
  const soon = serial(async () => {
    await new Promise((wake) => setTimeout(wake, 150));
    await changed();
  });

  function typed() {
    remember({ select: field.input.value });
    soon();
  }

  return { element: h('div', { class: 'field grow' }, h('span', { class: 'label' }, 'Nodes'), field.element), selector: check };
}
