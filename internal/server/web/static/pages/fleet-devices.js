// Each GPU, or other device, and who holds it.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { fleet } from '../core/fleet.js';
import { capital, number, plural } from '../core/format.js';
import { nodeLink, remember } from '../core/route.js';
import { browsable, item } from '../parts/browse.js';
import { deviceCells } from '../parts/devices.js';
import { fleetViews, hasGPUs } from '../parts/fleet-views.js';
import { nodeFilter } from '../parts/node-filter.js';
import { offerOwners } from '../parts/owners.js';
import { hueCount, palette, swatch } from '../parts/palette.js';
import { refreshing } from '../parts/refresh.js';
import { badge, button, code, empty, labelled, loading, muted, offer, stat } from '../parts/widgets.js';

const pageSize = 50;
const states = ['free', 'held', 'closed', 'lost', 'avoided'];

/** @type {import('../main.js').Page} */
export function devicesPage({ query }, signal) {
  const view = { resource: query.get('resource') ?? '', owner: query.get('owner') ?? '', state: states.find((name) => name === query.get('state')) ?? '' };
  const owner = h('select', { name: 'owner' });
  const state = h('select', { name: 'state' });
  const resource = h('select', { name: 'resource' });
  const kind = labelled('Resource', resource);
  const [stats, pager] = [h('div', { class: 'stats' }), h('div', { class: 'more' })];
  const key = h('ul', { class: 'legend', 'aria-label': 'Devices held' });
  const grid = browsable('Devices');
  const filter = nodeFilter(query, () => turn([0]));
  // The offsets of the pages up to the one that is shown. Nodes with many devices make a page shorter.
  let trail = [0];

  const { load, failure } = refreshing(signal, async () => {
    const offset = trail.at(-1) ?? 0;
    const asked = { selector: await filter.selector(), owner: view.owner, state: view.state.toUpperCase() || undefined };
    const shown = view.resource || (hasGPUs() ? 'gpu' : '');
    const { nodes, total, counts, holdings, resources } = await call('ListDevices', { ...asked, resource: shown, offset, limit: pageSize });
    if (nodes.length === 0 && offset > 0) return void turn(trail.slice(0, -1));
    const owners = holdings.map((holding) => holding.owner);
    const colourOf = palette(owners);
    const end = offset + nodes.length;
    offerOwners(owner, owners, view.owner);
    offer(resource, [...(hasGPUs() ? [] : [['', 'All']]), ...resources.map((name) => [name, name])], shown);
    kind.hidden = resource.length < 2;
    fill(stats, counts.length > 0 && states.map((name) => stat(capital(name), number(counts.find((count) => count.state === name.toUpperCase())?.devices ?? 0))));
    fill(key, holdings.slice(0, hueCount).map((holding) => h('li', {}, swatch(colourOf(holding.owner)), holding.owner, h('b', {}, number(Number(holding.millis) / 1000)))),
      holdings.length > hueCount && h('li', {}, swatch(colourOf('')), 'others'));
    grid.draw(nodes.length ? h('section', { class: 'card holdings' }, nodes.map((node) => h('div', { class: 'row' }, label(node), deviceCells(node, colourOf, asked.owner)))) : nothing(asked));
    fill(pager, total > nodes.length && [
      muted(`${number(offset + 1)} to ${number(end)} of ${plural(total, 'node')}`),
      trail.length > 1 && button('Previous', () => turn(trail.slice(0, -1))),
      end < total && button('Next', () => turn([...trail, end])),
    ]);
  });

  function turn(/** @type {number[]} */ to) {
    trail = to;
    return load();
  }

  function change(/** @type {Partial<typeof view>} */ part) {
    remember(Object.assign(view, part));
    turn([0]);
  }

  owner.addEventListener('change', () => change({ owner: owner.value }));
  state.addEventListener('change', () => change({ state: state.value }));
  resource.addEventListener('change', () => change({ resource: resource.value }));
  kind.hidden = true;
  offerOwners(owner, [], view.owner);
  offer(state, [['', 'Any'], ...states.map((name) => [name, capital(name)])], view.state);
  grid.draw(loading());
  return h('div', { class: 'page' },
    fleetViews('fleet/devices', signal), failure, stats,
    h('div', { class: 'toolbar' }, filter.element, kind, labelled('Held by', owner), labelled('With a device that is', state)),
    h('div', { class: 'heading' }, key, pager), grid.element);
}

/** @param {{id: string, reservedFor: string}} node */
function label({ id, reservedFor }) {
  const node = fleet.nodes.get(id);
  return h('div', { class: 'nodes' },
    item([id], { href: nodeLink(id) }, h('b', {}, id)),
    h('small', {}, node?.attributes.get('gpu.model')),
    reservedFor && h('small', { class: 'kept' }, `reserved for ${reservedFor}`),
    node && node.state !== 'up' && badge(node.state));
}

/** @param {object} filters */
const nothing = (filters) => (Object.values(filters).some(Boolean)
  ? empty('No node has such a device')
  : empty('No GPUs or other devices', muted('An agent finds its NVIDIA and AMD cards by itself. Name any others with ', code('berth start --device'), '.')));
