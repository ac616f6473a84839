// One node: what it has, what it runs, and what has happened to it.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { track } from '../core/fleet.js';
import { number, quoted } from '../core/format.js';
import { serial } from '../core/live.js';
import { link } from '../core/route.js';
import { isAdmin } from '../core/session.js';
import { clock } from '../core/time.js';
import { deviceCard } from '../parts/devices.js';
import { faultOf } from '../parts/fault.js';
import { instanceList } from '../parts/instances.js';
import { propose } from '../parts/preview.js';
import { badge, button, card, code, loading, muted, notice, showFailure, shownValue, stat, table, usageStat } from '../parts/widgets.js';

const mostEvents = 50;

/** @type {import('../main.js').Page} */
export function nodePage({ name }, signal) {
  const body = h('div', { class: 'page' }, loading());
  const [head, stats, attributes, history] = ['heading', 'stats', 'slot', 'slot'].map((kind) => h('div', { class: kind }));
  const devices = deviceCard();
  const warnings = h('div', { class: 'slot' });
  const fault = faultOf();
  const instances = instanceList({ node: name });
  const columns = h('div', { class: 'columns' }, attributes, h('div', { class: 'stack' }, devices.element, instances.element, history));

  const refresh = serial(async () => {
    try {
      const [{ node }, { events }] = await Promise.all([
        call('GetNode', { node: name }),
        call('ListEvents', { node: name, newest: true, pageSize: mostEvents }),
        instances.refresh(),
      ]);
      await devices.refresh(node.id);
      fill(head,
        h('div', {},
          h('h1', {}, node.id, badge(node.state), node.fault && badge('faulty'), node.cordoned && badge(node.draining ? 'draining' : 'cordoned')),
          muted(node.external ? 'External: it has no agent, and takes only held jobs' : `Its agent runs on ${node.host}`)),
        isAdmin() && h('div', { class: 'actions' }, actions(node)));
      fill(warnings, remarks(node).map((remark) => notice(remark)));
      fill(stats, usage(node));
      fill(attributes, attributeCard(node));
      fill(history, historyCard(events.toReversed()));
      if (!head.isConnected) body.replaceChildren(head, fault.element, warnings, stats, columns);
    } catch (error) {
      showFailure(body, error);
    }
  });

  function actions(/** @type {Api.Node} */ { id, cordoned, external, state }) {
    /** @type {(method: Api.Change, verb: string, done: string, about: string, force?: true) => HTMLElement} */
    const action = (method, verb, done, about, force) => button(`${verb}…`, () => {
      fault.clear();
      propose({ method, request: { nodes: [id], force }, title: `${verb} ${id}`, about, verb, done: `${id} ${done}`, harmful: method === 'Drain' || force })
        .then(refresh, fault.show);
    });
    return [
      cordoned
        ? action('Uncordon', 'Uncordon', 'takes work again', 'It takes new work again, and any drain ends. Its cordoned devices stay closed.')
        : action('Cordon', 'Cordon', 'is cordoned', 'It gets no new work. What runs there stays.'),
      action('Drain', 'Drain', 'is being drained', 'It is cordoned, and instances that always restart move away. The others run to their end.'),
      action('Drain', 'Force drain', 'is being drained', 'It is cordoned, instances that always restart move away, and the others are stopped.', true),
      // A live agent would join again at once.
      (external || state === 'DOWN') && action('RemoveNodes', 'Remove', 'is removed', 'It is forgotten, with its attributes. What is still on it is lost.', true),
    ];
  }

  track(signal, refresh, (change) => change.hasNode(name));
  return h('div', { class: 'page' }, h('a', { class: 'back', href: '#/fleet' }, 'Fleet'), body);
}

/** @param {Api.Node} node */
function remarks({ fault, accounts, cordonedDevices, suspicions, warnings }) {
  const closed = Object.entries(cordonedDevices).sort().map(([resource, { names }]) => `${resource}=${names.join(',')}`);
  const bound = accounts.includes('*') ? 'a Unix account' : `the Unix account ${accounts[0]}`;
  return [
    fault && `It takes no commands until it can start work again: ${fault}`,
    closed.length > 0 && `Cordoned, and closed to new work: ${closed.join(' ')}`,
    accounts.length > 0 && `Its agent cannot keep users apart, so it runs commands only for admins and for tokens bound to ${bound}.`,
    ...suspicions.map(({ device, jobs, avoidedUntil }) =>
      `${jobs.join(', ')} kept failing on ${device || 'it'}, and ran well elsewhere.${avoidedUntil ? ` All jobs avoid it until ${clock(avoidedUntil)}.` : ''}`),
    ...warnings,
  ].filter(Boolean);
}

/** @param {Api.Node} node */
function usage({ capacity, used, instances }) {
  /** @type {(pick: (resources: Api.Resources) => string, unit?: number) => import('../core/fleet.js').Usage} */
  const of = (pick, unit = 1) => ({ capacity: Number(pick(capacity)) / unit, used: Number(pick(used) ?? 0) / unit });
  return [
    usageStat('CPU', 'cpu', of((r) => r.cpuMillis, 1000)),
    usageStat('Memory', 'memory', of((r) => r.memoryBytes)),
    usageStat('GPU', 'gpu', of((r) => r.gpuMillis, 1000)),
    ...Object.keys(capacity.named).map((resource) => usageStat(resource, '', of((r) => r.named[resource]))),
    stat('Instances', number(instances)),
  ];
}

/** @param {Api.Node} node */
function attributeCard({ id, owned }) {
  const byAdmin = new Set(owned.filter(({ owner }) => owner === 'admin').map(({ name }) => name));
  const rows = owned.map(({ name, value, type, owner }) => [
    h('span', { class: 'mono' }, name),
    owner !== 'admin' && byAdmin.has(name)
      ? h('span', { class: 'muted' }, h('s', {}, value), ' overridden')
      : h('a', { href: link('fleet', { select: `${name}=${quoted(value)}` }) }, shownValue(value)),
    h('small', {}, type.toLowerCase()),
    h('small', {}, owner),
  ]);
  return h('section', { class: 'card attributes' },
    h('header', {}, h('h2', {}, 'Attributes'), isAdmin() && h('a', { href: link('attributes', { where: `NODE_ID=${quoted(id)}` }) }, 'Edit')),
    rows.length ? table(['Name', 'Value', 'Type', 'Owner'], rows) : muted('It has none but its id.'));
}

/** @param {Api.Event[]} events */
function historyCard(events) {
  const value = (/** @type {string} */ text) => code(text || '""');
  const change = (/** @type {Api.Event['changes'][0]} */ { name, old, new: now, reported }) =>
    h('div', {}, h('span', { class: 'mono' }, name), now === undefined ? [' removed; it was ', value(old ?? '')] : old === undefined ? [' set to ', value(now)] : [' ', value(old), ' → ', value(now)],
      reported !== undefined && [now === undefined ? ', and is the node’s own ' : ', over the node’s own ', value(reported), now === undefined && ' again']);
  return card('History',
    events.length === 0 && muted('Nothing is recorded.'),
    h('ol', { class: 'history' }, events.map(({ time, actor, action, detail, changes }) =>
      h('li', {},
        h('header', {}, h('b', {}, action.replace('.', ' ')), h('small', {}, actor && `by ${actor} · `, clock(time))),
        detail && h('div', {}, detail),
        changes.length > 5 ? h('details', {}, h('summary', {}, `${changes.length} attributes`), changes.map(change)) : changes.map(change)))),
    events.length === mostEvents && muted('For older ones, run ', code('berth events'), '.'));
}
