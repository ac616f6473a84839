// The jobs, newest first. The server filters and counts them, so the page holds only the rows that it shows.
import { call } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { onChange, track } from '../core/fleet.js';
import { clock, naturally, number } from '../core/format.js';
import { listJobs } from '../core/list.js';
import { paced, serial } from '../core/live.js';
import { jobLink, jobRef, link, remember } from '../core/route.js';
import { canSubmit, me } from '../core/session.js';
import { isSweep, jobBadge, jobProgress, labelOf, outcomeOf, workOf } from '../parts/job-state.js';
import { rolloutLine } from '../parts/rollout.js';
import { button, code, empty, labelled, loading, muted, offer, showFailure, table, textInput } from '../parts/widgets.js';

const pageSize = 100;

/** @type {[show: keyof Api.JobCounts, title: string, filter: object][]} */
const states = [
  ['all', 'All', {}],
  ['waiting', 'Waiting', { waiting: true }],
  ['running', 'Running', { states: ['RUNNING'] }],
  ['failed', 'Failed', { states: ['FAILED'] }],
  ['succeeded', 'Succeeded', { states: ['SUCCEEDED'] }],
  ['stopped', 'Stopped', { states: ['STOPPED'] }],
];

/** @typedef {Record<'show' | 'owner' | 'day' | 'find' | 'before', string>} View before is the id past which the page starts. */

/**
 * All of a view's filter but the state.
 * @param {View} view
 */
function filterOf({ owner, day, find }) {
  const [, name] = /^"(.+)"$/.exec(find.trim()) ?? [];
  const filter = { owner, ...(name ? { name } : { text: find.trim() }) };
  // With a time and no zone, this is the reader's own midnight. The next may not be 24 hours later.
  const from = new Date(`${day}T00:00`);
  if (!(from.getFullYear() >= 1970 && from.getFullYear() < 9999)) return filter;
  return { ...filter, submittedFrom: from, submittedBefore: new Date(from.getFullYear(), from.getMonth(), from.getDate() + 1) };
}

/** @param {Api.Job} job */
const justPast = (job) => String(BigInt(job.id) + 1n);

/** @type {import('../main.js').Page} */
export function jobsPage({ query }, signal) {
  const given = (/** @type {string} */ name) => query.get(name) ?? '';
  /** @type {View} */
  const view = { show: given('show'), owner: given('owner'), day: given('day'), find: given('find'), before: /^[1-9]\d{0,17}$/.exec(given('before'))?.[0] ?? '' };
  const tabs = h('div', { class: 'tabs', role: 'group', 'aria-label': 'State' });
  const owner = h('select', { name: 'owner' });
  const day = h('input', { name: 'day', type: 'date', value: view.day });
  const find = textInput('find', { type: 'search', value: view.find, placeholder: 'Name, owner or label' });
  const body = h('section', { class: 'card', click: pin }, loading());
  /** @type {Api.Job[]} */
  let listed = [];
  /** @type {Api.JobCounts | undefined} */
  let counts;
  let mayBeNewest = Boolean(view.before);
  const state = () => states.find(([show]) => show === view.show) ?? states[0];
  const request = () => ({ filter: { ...filterOf(view), ...state()[2] } });

  const refresh = serial(async () => {
    try {
      if (mayBeNewest) await unpin();
      const { items, next } = await listJobs({ ...request(), newest: true, pastId: view.before || undefined }, pageSize);
      listed = items;
      const pager = () => h('div', { class: 'pager', 'data-key': 'pager' },
        view.before && [button('Newest', () => turn('')), button('Newer', newer)],
        next && button('Older', older));
      fill(body, view.before && pager(), items.length ? table(['Job', 'State', 'Instances', 'Owner', 'Submitted', 'Notes'], items.map(row)) : nothing(), pager());
    } catch (error) {
      showFailure(body, error);
    }
  });

  const count = serial(async () => {
    const [counted, owners] = await Promise.all([call('CountJobs', { filter: filterOf(view) }), counts ? undefined : call('ListOwners')]).catch(() => []);
    counts = counted ?? counts;
    drawTabs();
    if (owners) offerOwners(owners.owners.map(({ name }) => name));
  });

  function drawTabs() {
    fill(tabs, states.map(([show, title]) =>
      h('button', { type: 'button', 'aria-pressed': String(show === state()[0]), click: () => change({ show: show === 'all' ? '' : show }) },
        title, counts && h('small', {}, number(counts[show])))));
  }

  function offerOwners(/** @type {string[]} */ names) {
    const mine = canSubmit() ? [[me.name, `Mine (${me.name})`]] : [];
    const others = names.filter((name) => name !== mine[0]?.[0]).sort(naturally);
    offer(owner, [['', 'Everyone'], ...mine, ...others.map((name) => [name, name])], view.owner);
  }

  function change(/** @type {Partial<View>} */ part) {
    remember(Object.assign(view, part, { before: '' }));
    drawTabs();
    refresh();
    count();
  }

  async function turn(/** @type {string} */ before) {
    remember(Object.assign(view, { before }));
    await refresh();
    if (signal.aborted) return;
    scrollTo(0, 0);
    body.querySelector('a')?.focus({ preventScroll: true });
  }

  const older = () => turn(listed.at(-1)?.id ?? '');
  const listNewer = (/** @type {number} */ size) => listJobs({ ...request(), pastId: String(BigInt(view.before) - 1n) }, size);

  async function newer() {
    const page = await listNewer(pageSize).catch((error) => showFailure(body, error));
    if (page && !signal.aborted) turn(page.next ? justPast(page.items[pageSize - 1]) : '');
  }

  // Jobs that arrive while the reader is away must not push the one that they opened off the page.
  function pin(/** @type {MouseEvent & {target: Element}} */ { target, ctrlKey, metaKey }) {
    if (target.closest('tbody a') && scrollY > 0 && !view.before && !ctrlKey && !metaKey) remember({ before: justPast(listed[0]) });
  }

  async function unpin() {
    const isNewest = !view.before || (await listNewer(1)).items.length === 0;
    mayBeNewest = false;
    if (isNewest && !signal.aborted) remember(Object.assign(view, { before: '' }));
  }

  const nothing = () => (Object.values(view).some(Boolean)
    ? empty('No job fits these filters', muted(h('a', { href: '#/jobs' }, 'Show all jobs')))
    : empty('No jobs yet', muted('Run one with ', code('berth run -- echo hello'), ', or ', h('a', { href: '#/try' }, 'try a placement'), '.')));

  owner.addEventListener('change', () => change({ owner: owner.value }));
  day.addEventListener('change', () => change({ day: day.value }));
  find.addEventListener('input', () => change({ find: find.value }));
  drawTabs();
  offerOwners([]);
  track(signal, refresh, (changed) => changed.hasJob());
  const recount = paced(signal, count);
  onChange(signal, (changed) => changed.hasJob() && recount());
  const search = labelled('Find', find);
  search.classList.add('grow');
  return h('div', { class: 'page jobs' },
    h('div', { class: 'heading' }, h('h1', {}, 'Jobs'), tabs),
    form({ class: 'toolbar', role: 'search' }, refresh, search, labelled('Owner', owner), labelled('Submitted on', day)),
    body);
}

/** @param {Api.Job} job */
function row(job) {
  const program = labelOf(job, 'yr.program');
  return [
    h('a', { href: jobLink(job.id) }, h('b', {}, job.name), ' ', h('small', {}, jobRef(job.id))),
    jobBadge(job),
    jobProgress(job),
    job.owner,
    h('time', {}, clock(job.submitted)),
    h('div', { class: 'notes' },
      program && h('div', {}, `${workOf(job) ?? 'A worker'} of `, h('a', { href: link('jobs', { owner: job.owner, find: `yr.program:${program}` }) }, program)),
      rolloutLine(job),
      isSweep(job) && job.progress.failed > 0 && h('b', { class: 'bad' }, `${number(job.progress.failed)} failed `),
      outcomeOf(job) || (job.crashes > 0 && `${job.crashes} quick ends in a row`)),
  ];
}
