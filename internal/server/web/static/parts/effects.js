// A plan, as lists of the instances that it touches.
import { h } from '../core/dom.js';
import { number } from '../core/format.js';

const mostListed = 100;

/** @param {Api.Plan} plan */
export function effects({ placements, unplaced, stops, drift }) {
  /** @type {[string, string, Api.Affected[]][]} */
  const kinds = [
    ['good', 'would start', placements.filter(({ from }) => !from)],
    ['good', 'would move', placements.filter(({ from, node }) => from && from !== node)],
    ['wait', 'would restart', placements.filter(({ from, node }) => from === node)],
    ['bad', 'would stop', stops.filter(({ node }) => node)],
    ['bad', 'would leave the queue', stops.filter(({ node }) => !node)],
    ['wait', 'would drift', drift],
    ['wait', 'would have no node', unplaced],
  ];
  const sections = kinds.filter(([, , list]) => list.length).map(([tone, what, list]) =>
    h('section', {},
      h('h3', {}, h('span', { class: `badge ${tone}` }, `${number(list.length)} ${what}`)),
      h('ul', {},
        list.slice(0, mostListed).map(({ job, index, from, node, reason }) =>
          h('li', {}, h('b', {}, `${job}/${index}`), h('span', {}, from && from !== node ? `${from} → ${node}` : node && `on ${node}`), h('small', {}, reason))),
        list.length > mostListed && h('li', { class: 'muted' }, `and ${number(list.length - mostListed)} more`))));
  return sections.length ? sections : h('p', {}, 'No instance would start, move, stop or drift.');
}
