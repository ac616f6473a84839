// The nodes and devices that new work cannot use, or keeps off.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { nodeLink } from '../core/route.js';
import { moment } from '../core/time.js';
import { fleetViews } from '../parts/fleet-views.js';
import { limit } from '../parts/limit.js';
import { nodeFilter } from '../parts/node-filter.js';
import { refreshing } from '../parts/refresh.js';
import { badge, code, loading, muted, table } from '../parts/widgets.js';

const sections = /** @type {const} */ ([
  ['lost', 'Lost', 'Silent nodes, nodes that cannot start work, and failed devices. Each is used again as soon as it works.'],
  ['closed', 'Closed', 'An admin has cordoned these. What runs there goes on, unless it is drained.'],
  ['avoided', 'Avoided', 'Work keeps failing fast there, and runs well elsewhere. A job still goes there if it fits nowhere else.'],
]);

/** @type {import('../main.js').Page} */
export function outagesPage({ query }, signal) {
  const body = h('div', { class: 'stack outages' }, loading());
  const filter = nodeFilter(query, () => load());
  const rows = limit(20, 'row', () => load());

  const { load, failure } = refreshing(signal, async () => {
    const reply = await call('ListOutages', { selector: await filter.selector(), limit: rows.size() });
    fill(body, sections.map(([name, title, about]) => {
      const { outages, total } = reply[name];
      return h('section', { class: `card ${name}` },
        h('h2', {}, title, h('small', {}, ` ${total ? number(total) : 'none'}`)),
        muted(about, name !== 'lost' && total > 0 && [' ', code('berth node uncordon'), ' opens one again.']),
        total > 0 && table(['Node', 'What', 'State', 'Notes'], outages.map(row)),
        rows.more(total - outages.length, 'Pick some with a selector.'));
    }));
  });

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
