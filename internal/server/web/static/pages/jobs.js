// All jobs, those that wait first.
import { fill, h } from '../core/dom.js';
import { clock, number } from '../core/format.js';
import { follow } from '../core/live.js';
import { jobLink, remember } from '../core/route.js';
import { rolloutLine } from '../parts/rollout.js';
import { badge, bar, button, code, empty, loading, muted, showFailure, table, textInput } from '../parts/widgets.js';

const pageSize = 200;

/** @type {[string, string, (job: Api.Job) => boolean][]} */
const filters = [
  ['', 'All', () => true],
  ['waiting', 'Waiting', (job) => job.waiting > 0],
  ['running', 'Running', (job) => job.active > 0],
  ['finished', 'Finished', (job) => Boolean(job.ended)],
];

/** @param {Api.Job} job */
const urgency = (job) => (job.waiting ? 0 : job.ended ? 2 : 1);

/** @param {Api.Job} job */
export const jobBadge = (job) => badge(job.state === 'PENDING' ? 'waiting' : job.state);

/** @type {import('../main.js').Page} */
export function jobsPage({ query }, signal) {
  const view = { show: query.get('show') ?? '', find: query.get('find') ?? '' };
  const tabs = h('div', { class: 'tabs', role: 'group', 'aria-label': 'Which jobs' });
  const body = h('section', { class: 'card' }, loading());
  const find = textInput('find', { type: 'search', value: view.find, placeholder: 'Find by name, owner or label', 'aria-label': 'Find jobs', input: () => change({ find: find.value }) });
  /** @type {Map<string, Api.Job>} the latest run of each name */
  const jobs = new Map();
  let most = pageSize;

  function change(/** @type {Partial<typeof view>} */ part) {
    remember(Object.assign(view, part));
    draw();
  }

  function draw() {
    const word = view.find.trim().toLowerCase();
    const found = [...jobs.values()].filter((job) => [job.name, job.owner, ...job.spec.labels].some((text) => text.toLowerCase().includes(word)));
    const chosen = filters.find(([key]) => key === view.show) ?? filters[0];
    const listed = found.filter(chosen[2]).reverse().sort((a, b) => urgency(a) - urgency(b));
    fill(tabs, filters.map(([show, title, wanted]) =>
      h('button', { 'aria-pressed': String(show === chosen[0]), click: () => change({ show }) }, title, h('small', {}, number(found.filter(wanted).length)))));
    if (jobs.size === 0) {
      fill(body, empty('No jobs yet', muted('Run one with ', code('berth run -- echo hello'), ', or ', h('a', { href: '#/try' }, 'try a placement'), '.')));
    } else if (listed.length === 0) {
      fill(body, empty('No job fits these filters'));
    } else {
      fill(body, table(['Job', 'State', 'Instances', 'Owner', 'Submitted', 'Why'], listed.slice(0, most).map(row)),
        listed.length > most && h('div', { class: 'pager' }, button(`Show more of ${number(listed.length)}`, showMore)));
    }
  }

  function showMore() {
    most += pageSize;
    draw();
  }

  follow('Watch', () => ({ jobs: true, interval: '1s' }), signal, (update) => {
    if (update.full) jobs.clear();
    for (const name of update.removedJobs) jobs.delete(name);
    for (const job of update.jobs) {
      // The map is in the order of submission.
      if (jobs.get(job.name)?.id !== job.id) jobs.delete(job.name);
      jobs.set(job.name, job);
    }
    draw();
  }).catch((error) => showFailure(body, error));
  return h('div', { class: 'page jobs' }, h('div', { class: 'heading' }, h('h1', {}, 'Jobs'), h('div', { class: 'actions' }, tabs, find)), body);
}

/** @param {Api.Job} job */
const row = (job) => [
  h('a', { href: jobLink(job.id) }, h('b', {}, job.name)),
  jobBadge(job),
  job.ended ? number(job.count) : h('span', { class: 'progress' }, bar(job.active / job.count), `${number(job.active)} of ${number(job.count)}`),
  job.owner,
  h('time', {}, clock(job.submitted)),
  h('div', { class: 'notes' }, rolloutLine(job), job.reason),
];
