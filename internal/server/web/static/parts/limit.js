// How much of a list a page asks for. The reader can ask for more, up to the most that the server gives.
import { h } from '../core/dom.js';
import { plural } from '../core/format.js';
import { button, muted } from './widgets.js';

const largest = 500;

/**
 * @param {number} size is the first
 * @param {string} noun
 * @param {() => unknown} raised
 */
export function limit(size, noun, raised) {
  function raise() {
    size = Math.min(5 * size, largest);
    raised();
  }
  return {
    size: () => size,
    /**
     * @param {number} omitted
     * @param {import('../core/dom.js').Leaf[]} advice is for when no more can be shown
     */
    more: (omitted, ...advice) => omitted > 0 && h('div', { class: 'more' },
      muted(`And ${plural(omitted, `more ${noun}`)}. `, size === largest && advice),
      size < largest && button(`Show more ${noun}s`, raise)),
  };
}
