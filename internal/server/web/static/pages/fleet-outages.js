// The nodes and devices that new work cannot use, or keeps off.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { nodeLink } from '../core/route.js';
import { fleetViews } from '../parts/fleet-views.js';
import { nodeFilter } from '../parts/node-filter.js';
import { refreshing } from '../parts/refresh.js';
import { moment } from '../parts/times.js';
import { badge, button, code, loading, muted, table } from '../parts/widgets.js';

/** The server gives no more of a list than this. */
const largestLimit = 500;

const sections = /** @type {const} */ ([
  ['lost', 'Lost', 'Silent nodes, nodes that cannot start work, and failed devices. Each is used again as soon as it works.'],
  ['closed', 'Closed', 'An admin has cordoned these. What runs there goes on, unless it is drained.'],
  ['avoided', 'Avoided', 'Work keeps failing fast there, and runs well elsewhere. A job still goes there if it fits nowhere else.'],
]);

/** @type {import('../main.js').Page} */
export function outagesPage({ query }, signal) {
  const body = h('div', { class: 'stack outages' }, loading());
  const filter = nodeFilter(query, () => load());
  let limit = 20;

  const { load, failure } = refreshing(signal, async () => {
    const reply = await call('ListOutages', { selector: await filter.selector(), limit });
    fill(body, sections.map(([name, title, about]) => {
      const { outages, total } = reply[name];
      const omitted = total - outages.length;
      return h('section', { class: `card ${name}` },
        h('h2', {}, title, h('small', {}, ` ${total ? number(total) : 'none'}`)),
        muted(about, name !== 'lost' && total > 0 && [' ', code('berth node uncordon'), ' opens one again.']),
        total > 0 && table(['Node', 'What', 'State', 'Notes'], outages.map(row)),
        omitted > 0 && h('div', { class: 'more' }, muted(`And ${number(omitted)} more.`, limit === largestLimit && ' Pick some with a selector.'), limit < largestLimit && button('Show more', widen)));
    }));
  });

  function widen() {
    limit = Math.min(5 * limit, largestLimit);
    load();
  }

  return h('div', { class: 'page' }, fleetViews('fleet/outages', signal), failure, h('div', { class: 'toolbar' }, filter.element), body);
}

/** @param {Api.Outage} outage */
const row = ({ node, device, kind, reason, since, until, instances }) => [
  h('a', { href: nodeLink(node) }, h('b', {}, node)),
  device ? code(device) : 'the node',
  badge(kind),
  h('div', { class: 'notes' }, [
    since && `silent since ${moment(since)}`,
    reason,
    until && `all jobs avoid it until ${moment(until)}`,
    instances ? `${plural(instances, 'instance')} still on it` : 'idle',
  ].filter(Boolean).join(' · ')),
];
