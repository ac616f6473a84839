// An explanation as a picture: the funnel, and the mends that Berth has checked.
import { h } from '../core/dom.js';
import { capital, number, plural } from '../core/format.js';
import { nodeLink } from '../core/route.js';
import { badge, notice } from './widgets.js';

/** @param {Api.Explanation} explanation */
export const verdict = (explanation) =>
  h('p', { class: 'verdict' }, badge(explanation.verdict), h('span', {}, explanation.summary));

/** @param {Api.Explanation} explanation */
export function funnel({ total, funnel: steps }) {
  const share = (/** @type {number} */ count) => (total ? count / total : 0).toFixed(4);
  return h('ol', { class: 'funnel', 'aria-label': 'Nodes left after each condition' },
    [{ condition: 'all nodes', removed: 0, remaining: total, failing: 0 }, ...steps].map(({ condition, removed, remaining, failing }) =>
      h('li', { class: removed > 0 && remaining === 0 && 'last-straw', title: failing > 0 && `${plural(failing, 'node')} in all fail this` },
        h('span', { class: 'condition' }, condition),
        h('span', { class: 'flow' },
          remaining > 0 && h('i', { class: 'kept', '--share': share(remaining) }),
          removed > 0 && h('i', { class: 'removed', '--share': share(removed) })),
        h('span', { class: 'lost' }, removed > 0 && `−${number(removed)}`),
        h('strong', {}, number(remaining)))));
}

/** @param {Api.Explanation} explanation */
export const advice = ({ mends, notes }) => [
  mends.length > 0 && h('h3', {}, mends.length > 1 ? 'Any one of these would let it start' : 'This would let it start'),
  mends.length > 0 && h('ul', { class: 'mends' }, mends.map(({ text, node, fits }) =>
    h('li', {}, h('span', {}, capital(text)), node && h('small', {},
      fits > 1 ? `${number(fits)} nodes then fit, and it goes to ` : 'It then goes to ', h('a', { href: nodeLink(node) }, node))))),
  ...notes.map((note) => notice(note)),
];
