// Every node at a glance.
import { call, codeOf } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { fleet, onChange, total } from '../core/fleet.js';
import { naturally, number, plural, resourceNames, resources } from '../core/format.js';
import { answering, paced, serial } from '../core/live.js';
import { jobRef, link, remember } from '../core/route.js';
import { isAdmin } from '../core/session.js';
import { byJob, byState, byUse } from '../parts/colouring.js';
import { fleetViews } from '../parts/fleet-views.js';
import { fleetMap, offerGroups } from '../parts/map.js';
import { selectorField } from '../parts/selector.js';
import { labelled, offer, stat, usageStat } from '../parts/widgets.js';

const mostJobsOffered = 200;

/** @type {import('../main.js').Page} */
export function fleetPage({ query }, signal) {
  const view = { group: query.get('group') ?? '', colour: query.get('colour') ?? '', select: query.get('select') ?? '' };
  const stats = h('div', { class: 'stats' });
  const answer = h('p', { class: 'answer', role: 'status' });
  const map = fleetMap();
  const group = h('select', { name: 'group' });
  const colour = h('select', { name: 'colour' });
  const selector = selectorField({
    label: 'Selector', value: view.select, placeholder: 'Light up nodes, as in disk=ssd, !spot',
    changed: () => change({ select: selector.input.value }, matches.changed),
  });
  /** @type {Set<string> | undefined} */
  let lit;
  /** @type {Map<string, number>} */
  let counts = new Map();
  /** @type {Map<string, string>} the names of the jobs on offer, by reference */
  let jobNames = new Map();
  const shownJob = () => /^job:(.+)/.exec(view.colour)?.[1];

  function change(/** @type {Partial<typeof view>} */ part, /** @type {() => unknown} */ then) {
    remember(Object.assign(view, part));
    then();
  }

  function draw() {
    if (!fleet.loaded) return;
    const job = shownJob();
    const colouring = job ? byJob(jobNames.get(job) ?? job, counts) : view.colour === 'state' ? byState : byUse(resources.find((name) => name === view.colour) ?? 'cpu');
    map.draw({ group: offerGroups(group, view.group), colouring, lit });
  }

  const matches = answering(select, () => {
    lit = undefined;
    draw();
    fill(answer, 'The server has yet to say which nodes match.');
  });

  async function select() {
    const text = view.select.trim();
    try {
      lit = text ? new Set((await call('FindNodes', { selector: text })).nodes) : undefined;
      selector.fault.clear();
      draw();
      const hints = lit?.size === 0 && text === view.select.trim() ? await nearMisses(text) : [];
      answer.classList.remove('stale');
      fill(answer, lit && matched(lit.size, text, hints));
    } catch (error) {
      if (codeOf(error) === 'unavailable') throw error;
      selector.fault.showSoon(error);
      // The count and its links are those of the last good selector.
      answer.classList.add('stale');
      answer.querySelectorAll('a').forEach((offered) => offered.remove());
    }
  }

  const locate = serial(async () => {
    const job = shownJob();
    if (job) {
      const found = await call('FindNodes', { job }).catch((error) => (codeOf(error) === 'not_found' ? { nodes: [], instances: [] } : undefined));
      if (found) counts = new Map(found.nodes.map((id, i) => [id, found.instances[i]]));
    }
    draw();
  });

  function offerColours(/** @type {Api.Job[]} */ jobs) {
    jobNames = new Map(jobs.map(({ id, name }) => [jobRef(id), name]));
    const shown = shownJob();
    if (shown && !jobNames.has(shown)) jobNames.set(shown, shown);
    const byJobs = [...jobNames].sort(([, a], [, b]) => naturally(a, b)).map(([ref, name]) => [`job:${ref}`, `Job ${name}`]);
    const uses = resources.map((name) => [name, `${resourceNames[name]} use`]);
    offer(colour, [...uses, ['state', 'State'], ...byJobs], view.colour || 'cpu');
  }

  const refresh = paced(signal, async () => {
    const [listed] = await Promise.all([
      call('ListJobs', { liveOnly: true, pageSize: mostJobsOffered }).catch(() => undefined),
      shownJob() && locate(),
    ]);
    if (listed) offerColours(listed.jobs);
    if (shownJob()) draw();
  });

  group.addEventListener('change', () => change({ group: group.value }, draw));
  colour.addEventListener('change', () => {
    counts = new Map(); // they are another job's
    change({ colour: colour.value }, locate);
    draw();
  });
  offerColours([]);
  onChange(signal, (changed) => {
    fill(stats, summary());
    draw();
    if (view.select && changed.anyAttribute) matches.refresh();
    if (shownJob() && changed.hasJob(jobNames.get(shownJob() ?? ''))) locate();
    refresh();
  });
  return h('div', { class: 'page' },
    fleetViews('fleet', signal),
    stats,
    h('div', { class: 'toolbar' }, h('div', { class: 'field grow' }, h('span', { class: 'label' }, 'Selector'), selector.element), labelled('Group by', group), labelled('Colour by', colour)),
    answer, map.element);
}

function summary() {
  const nodes = [...fleet.nodes.values()];
  const states = [...Map.groupBy(nodes, ({ state }) => state)].sort().reverse().map(([state, { length }]) => `${number(length)} ${state}`);
  return [
    stat('Nodes', number(nodes.length), states.join(' · ')),
    ...resources.map((name) => usageStat(resourceNames[name], name, total(nodes, name))),
    stat('Instances', number(fleet.active), plural(fleet.jobs, 'job'),
      fleet.waiting > 0 && [' · ', h('a', { href: link('jobs', { show: 'waiting' }) }, `${number(fleet.waiting)} waiting`)]),
  ];
}

/**
 * @param {number} count
 * @param {string} selector
 * @param {string[]} hints
 */
const matched = (count, selector, hints) => [
  h('span', {}, h('b', {}, `${number(count)} of ${plural(fleet.nodes.size, 'node')}`), count === 1 ? ' matches' : ' match', hints.map((hint) => `; ${hint}`)),
  count > 0 && h('a', { href: link('try', { rule: `on ${selector}` }) }, 'Try a placement on them'),
  count > 0 && isAdmin() && h('a', { href: link('attributes', { where: selector }) }, 'Edit their attributes'),
];

/** @param {string} selector */
async function nearMisses(selector) {
  const spec = { hold: true, affinities: [{ kind: 'RESOURCE', type: 'REQUIRED', selector }] };
  return (await call('Explain', { spec })).explanation.notes;
}
