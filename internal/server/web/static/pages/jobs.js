// The jobs, newest first. The server filters and counts them, so the page holds only the rows that it shows.
import { call, codeOf } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { onChange } from '../core/fleet.js';
import { number } from '../core/format.js';
import { listJobs } from '../core/list.js';
import { answering, paced, serial } from '../core/live.js';
import { jobLink, jobRef, link, remember } from '../core/route.js';
import { clock } from '../core/time.js';
import { isSweep, jobBadge, jobProgress, labelOf, outcomeOf, workOf } from '../parts/job-state.js';
import { offerOwners } from '../parts/owners.js';
import { rolloutLine } from '../parts/rollout.js';
import { button, code, empty, labelled, loading, muted, showFailure, table, textInput } from '../parts/widgets.js';

const pageSize = 100;
const mostNames = 5000;
// This is a few milliseconds of the server's time.
const countedPerSecond = 20_000;

/** @type {[show: string, title: string, filter: object, count: keyof Api.JobCounts][]} */
const states = [
  ['all', 'All', {}, 'all'],
  ['waiting', 'Waiting', { waiting: true }, 'waiting'],
  ['running', 'Running', { states: ['RUNNING'] }, 'running'],
  ['failed', 'Failed', { failing: true }, 'failing'],
  ['succeeded', 'Succeeded', { states: ['SUCCEEDED'] }, 'succeeded'],
  ['stopped', 'Stopped', { states: ['STOPPED'] }, 'stopped'],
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
  let page = { items: /** @type {Api.Job[]} */ ([]), next: '' };
  /** @type {Set<string> | undefined} since the page was read, or undefined if it must be read whole */
  let changedNames;
  /** @type {Api.Replies['CountJobs'] | undefined} */
  let counts;
  let timer = 0;
  let mayBeNewest = Boolean(view.before);
  const state = () => states.find(([show]) => show === view.show) ?? states[0];
  const request = () => ({ filter: { ...filterOf(view), ...state()[2] } });
  const pageRequest = () => ({ ...request(), newest: true, pastId: view.before || undefined });

  const answers = answering(read, () => {
    fill(body, loading());
    counts = undefined;
    drawTabs();
    count();
  });
  const load = answers.refresh;

  async function read() {
    const names = changedNames;
    changedNames = new Set();
    try {
      if (mayBeNewest) await unpin();
      // A page that is not full has cost a search of the whole history, so that is not repeated if the same jobs still fit.
      const updated = names && (!page.next || names.size === 0) ? await updateRows(names) : undefined;
      page = updated ? { ...page, items: updated } : await listJobs(pageRequest(), pageSize);
      draw();
    } catch (error) {
      changedNames = undefined;
      if (codeOf(error) === 'unavailable') throw error;
      showFailure(body, error);
    }
  }

  /** Reads the page whole, as the rows that it has are not those that the view asks for. */
  function refresh() {
    changedNames = undefined;
    return answers.changed();
  }

  /** Gives the rows as they are now, unless a job of one of these names has joined or left them. */
  async function updateRows(/** @type {Set<string>} */ names) {
    const { items } = names.size ? await listJobs({ ...pageRequest(), latestOf: [...names] }, pageSize + 1) : { items: [] };
    const ids = (/** @type {Api.Job[]} */ jobs) => jobs.map(({ id }) => id).join();
    if (ids(items) !== ids(page.items.filter(({ name }) => names.has(name)))) return undefined;
    return page.items.map((job) => items.find(({ id }) => id === job.id) ?? job);
  }

  function draw() {
    const pager = () => h('div', { class: 'pager', 'data-key': 'pager' },
      view.before && [button('Newest', () => turn('')), button('Newer', newer)],
      page.next && button('Older', older));
    const rows = page.items.map(row);
    fill(body, view.before && pager(), rows.length ? table(['Job', 'State', 'Instances', 'Owner', 'Submitted', 'Notes'], rows) : nothing(), pager());
    // The end of a crash loop comes with no change to the cluster.
    clearTimeout(timer);
    if (page.items.some(({ crashes }) => crashes > 0)) timer = setTimeout(() => document.hidden || unhurried(), 5000);
  }

  const count = serial(async () => {
    const [counted, owners] = await Promise.all([call('CountJobs', { filter: filterOf(view) }), counts ? undefined : call('ListOwners')]).catch(() => []);
    counts = counted ?? counts;
    drawTabs();
    if (owners) offerOwners(owner, owners.owners.map(({ name }) => name), view.owner);
  });

  const recount = serial(async () => {
    if (signal.aborted) return;
    await Promise.all([count(), load()]);
    // Names miss a run that has come and been followed by another since the last update.
    if (counts && !page.next && !view.before && counts[state()[3]] !== page.items.length) refresh();
    await new Promise((wake) => setTimeout(wake, (1000 * (counts?.searched ?? 0)) / countedPerSecond));
  });

  function drawTabs() {
    fill(tabs, states.map(([show, title, , counted]) =>
      h('button', { type: 'button', 'aria-pressed': String(show === state()[0]), click: () => change({ show: show === 'all' ? '' : show }) },
        title, counts && h('small', {}, number(counts[counted])))));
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

  const older = () => turn(page.items.at(-1)?.id ?? '');
  const listNewer = (/** @type {number} */ size) => listJobs({ ...request(), pastId: String(BigInt(view.before) - 1n) }, size);

  async function newer() {
    const above = await listNewer(pageSize).catch((error) => showFailure(body, error));
    if (above && !signal.aborted) turn(above.next ? justPast(above.items[pageSize - 1]) : '');
  }

  // Jobs that arrive while the reader is away must not push the one that they opened off the page.
  function pin(/** @type {MouseEvent & {target: Element}} */ { target, ctrlKey, metaKey }) {
    if (target.closest('tbody a') && scrollY > 0 && !view.before && !ctrlKey && !metaKey) remember({ before: justPast(page.items[0]) });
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
  offerOwners(owner, [], view.owner);
  // A reason for waiting can change with no change to its job.
  const unhurried = paced(signal, () => {
    for (const job of page.items) if (!job.ended) changedNames?.add(job.name);
    return load();
  }, 3000);
  onChange(signal, (changed) => {
    for (const name of changed.jobs) changedNames?.add(name);
    if (changed.anyJob || (changedNames?.size ?? 0) > mostNames) changedNames = undefined;
    if (changed.hasJob()) {
      load();
      recount();
    }
    if (!changed.anyJob) unhurried();
  });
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
      isSweep(job) && job.progress.failed > 0 && h('div', {}, h('b', { class: 'bad' }, `${number(job.progress.failed)} failed`)),
      outcomeOf(job) || (job.crashes > 0 && `${job.crashes} quick ends in a row`)),
  ];
}
