// Who is next and why, how the owners stand, and where and when work should start.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { jobLink, remember } from '../core/route.js';
import { me } from '../core/session.js';
import { bound, minute, roughly } from '../core/time.js';
import { browsable } from '../parts/browse.js';
import { limit } from '../parts/limit.js';
import { nodeFilter } from '../parts/node-filter.js';
import { offerOwners } from '../parts/owners.js';
import { palette, swatch } from '../parts/palette.js';
import { refreshing } from '../parts/refresh.js';
import { reaches, timeline, timelineLegend } from '../parts/timeline.js';
import { card, code, labelled, loading, muted, offer } from '../parts/widgets.js';
import { shares } from './queue-shares.js';

/** @type {import('../main.js').Page} */
export function queuePage({ query }, signal) {
  const view = { owner: query.get('owner') ?? '', reach: query.get('reach') ?? '' };
  const jobs = limit(8, 'job', () => load());
  const rows = limit(20, 'node', () => load());
  const owner = h('select', { name: 'owner', 'aria-label': 'Whose work' });
  const reach = h('select', { name: 'reach' });
  const [waiting, standings, rest] = [h('div', { class: 'slot' }, loading()), h('div', {}, loading()), h('div', { class: 'slot' })];
  const count = h('small');
  const chart = browsable('Timeline');
  const filter = nodeFilter(query, () => load());

  const { load, failure } = refreshing(signal, async () => {
    const asked = { jobLimit: jobs.size(), rowLimit: rows.size(), owner: view.owner, selector: await filter.selector() };
    const schedule = await call('GetSchedule', asked);
    const { queue, omitted } = schedule.queue;
    const owners = schedule.parties.flatMap(({ share, members }) => (members.length ? members : [share])).sort((a, b) => b.used - a.used).map(({ name }) => name);
    const colourOf = palette(owners);
    offerOwners(owner, owners, view.owner);
    fill(count, queue.length > 0 && plural(queue.length + omitted, 'job'));
    fill(waiting,
      queue.length ? h('ol', { class: 'waiting' }, queue.map((job) => entry(job, Date.parse(schedule.now), colourOf))) : muted(asked.owner ? `No job of ${asked.owner} is waiting.` : 'No job is waiting.'),
      jobs.more(omitted, code('berth queue --limit 0'), ' lists them all.'));
    fill(standings, shares(schedule, colourOf, asked.owner || me.name));
    chart.draw(schedule.timeline.length ? timeline(schedule, view.reach, colourOf) : muted(asked.owner || asked.selector ? 'No node has or expects such work.' : 'Every node is idle.'));
    fill(rest, rows.more(schedule.omittedNodes, 'Pick some with a selector.'));
  });

  function change(/** @type {Partial<typeof view>} */ part) {
    remember(Object.assign(view, part));
    load();
  }

  owner.addEventListener('change', () => change({ owner: owner.value }));
  reach.addEventListener('change', () => change({ reach: reach.value }));
  offerOwners(owner, [], view.owner);
  offer(reach, [['', 'Fit the starts'], ...reaches.map(([name]) => [name, name])], view.reach);
  return h('div', { class: 'page queue' },
    h('div', { class: 'heading' }, h('h1', {}, 'Queue'), h('div', { class: 'actions' }, owner)),
    failure,
    h('div', { class: 'columns wide-first' },
      h('section', { class: 'card' }, h('header', {}, h('h2', {}, 'Who is next'), count), waiting),
      card('Fair share', standings)),
    card('Timeline', h('div', { class: 'toolbar' }, filter.element, labelled('Look ahead', reach)), timelineLegend(), chart.element, rest));
}

/**
 * @param {Api.Queued} job
 * @param {number} now
 * @param {import('../parts/palette.js').Palette} colourOf
 */
function entry(job, now, colourOf) {
  const waited = job.since ? now - Date.parse(job.since) : 0;
  const facts = [job.owner, plural(job.waiting, 'instance'), job.priority !== 0 && `priority ${job.priority}`, waited >= minute && `waiting for ${roughly(waited)}`];
  // A reason gives the obstacle, and then the job's standing in the queue, which matters more here.
  const [obstacle, ...standing] = job.reason.split('; ');
  return h('li', {},
    h('span', { class: 'position' }, number(job.position)),
    h('div', { class: 'who-waits' },
      h('a', { href: jobLink(job.id) }, h('b', {}, job.job)),
      h('small', {}, swatch(colourOf(job.owner)), facts.filter(Boolean).join(' · '))),
    h('div', { class: 'starts' }, estimate(job, now), job.startsBy && h('small', {}, `by ${bound(job.startsBy)} at the latest`)),
    h('div', { class: 'why' }, standing.length > 0 && h('p', {}, standing.join('; ')), muted(obstacle)));
}

/**
 * @param {Api.Queued} job
 * @param {number} now
 */
function estimate({ startsAbout, blind }, now) {
  if (!startsAbout || blind) return h('span', { class: 'muted' }, blind ? 'start unknown' : 'no estimate');
  const left = Date.parse(startsAbout) - now;
  return h('b', {}, left < minute ? 'within a minute' : `in about ${roughly(left)}`);
}
