// Who has held what, over time.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { capital, number, percent, plural } from '../core/format.js';
import { remember } from '../core/route.js';
import { swatch } from '../parts/palette.js';
import { plot } from '../parts/plot.js';
import { refreshing } from '../parts/refresh.js';
import { button, empty, loading, muted, offer, showFailure, table, textInput } from '../parts/widgets.js';
import { plotOf, plotted, resourcesOf, titleOf, totalsOf } from './usage-data.js';

/** The name in the address, the title, and the period and its step in hours. */
const periods = /** @type {const} */ ([
  ['24h', 'Last 24 hours', 24, 1], ['7d', 'Last 7 days', 7 * 24, 2], ['30d', 'Last 30 days', 30 * 24, 24],
  ['90d', 'Last 90 days', 90 * 24, 24], ['365d', 'Last year', 365 * 24, 7 * 24],
]);
const mostPlots = 8;
const mostRows = 50;

/** @type {import('../main.js').Page} */
export function usagePage({ query }, signal) {
  const view = { by: query.get('by') === 'team' ? 'team' : 'owner', since: query.get('since') ?? '7d', only: query.get('only') ?? '' };
  const by = h('select', { name: 'by', 'aria-label': 'Group by' });
  const since = h('select', { name: 'since', 'aria-label': 'Period' });
  const find = textInput('find', { type: 'search', placeholder: 'Find a name', 'aria-label': 'Find a name', input: drawTotals });
  const [key, charts, list] = [h('div', { class: 'more' }), h('div', { class: 'plots' }, loading()), h('div')];
  const totalsCard = h('section', { class: 'card totals', hidden: true }, h('header', {}, h('h2', {}, 'In the whole period'), find), list);
  /** @type {Map<string, {card: HTMLElement, draw: ReturnType<typeof plot>['draw']}>} by resource */
  const plots = new Map();
  /** @type {import('./usage-data.js').Total[]} */
  let totals = [];

  function question() {
    const [, , hours, step] = periods.find(([name]) => name === view.since) ?? periods[1];
    return { by: view.by, since: `${hours * 3600}s`, step: `${step * 3600}s` };
  }

  const { load, failure } = refreshing(signal, async () => {
    const [asked, only] = [question(), view.only];
    const whole = totalsOf(await call('GetUsage', { ...asked, step: undefined }), asked.by);
    const series = plotted(whole, only);
    const steps = await call('GetUsage', { ...asked, apart: series.map(({ name }) => name).filter(Boolean) });
    const resources = resourcesOf(only ? whole.filter(({ name }) => name === only) : whole).slice(0, mostPlots);
    totals = whole;
    fill(key, resources.length > 0 && h('ul', { class: 'legend', 'aria-label': 'Legend' }, series.map(({ title, colour }) => h('li', {}, swatch(colour), title))),
      only && button('Show everyone', () => change({ only: '' }), 'link'));
    for (const resource of resources) plotFor(resource).draw(plotOf(steps, asked.by, series, resource));
    show(resources.length ? resources.map((resource) => plotFor(resource).card) : [empty(`${only || 'Nobody'} has held ${only ? 'nothing' : 'anything'} in this period`)]);
    drawTotals();
  }, false);

  function plotFor(/** @type {string} */ resource) {
    const known = plots.get(resource);
    if (known) return known;
    const title = `${titleOf(resource)} held`;
    const { element, draw } = plot(title);
    const made = { card: h('section', { class: 'card', 'data-resource': resource }, h('header', {}, h('h2', {}, title), h('small', {}, 'on average')), element), draw };
    plots.set(resource, made);
    return made;
  }

  /** Cards that stay are not moved, or they would lose the focus. */
  function show(/** @type {HTMLElement[]} */ cards) {
    if (cards.length !== charts.children.length || cards.some((card, i) => card !== charts.children[i])) charts.replaceChildren(...cards);
  }

  function drawTotals() {
    const word = find.value.trim().toLowerCase();
    const found = totals.filter(({ name, detail }) => `${name} ${detail}`.toLowerCase().includes(word));
    const resources = resourcesOf(totals);
    const headings = resources.map((resource) => ({ gpu: 'GPU-hours', cpu: 'CPU-hours', memory: 'GiB-hours' })[resource] ?? `${resource}-hours`);
    const row = (/** @type {import('./usage-data.js').Total} */ { name, detail, colour, hours, share }) => [
      [h('button', { class: 'link', title: 'Plot only this', 'aria-pressed': String(name === view.only), click: () => change({ only: name === view.only ? '' : name }) }, swatch(colour), name), h('small', {}, ` ${detail}`)],
      percent({ used: share, capacity: 1 }),
      ...resources.map((resource) => inHours(hours.get(resource) ?? 0)),
    ];
    totalsCard.hidden = totals.length === 0;
    fill(list,
      found.length ? table([capital(view.by), 'Of all use', ...headings], found.slice(0, mostRows).map(row)) : muted('No name has that text.'),
      h('p', { class: 'footnote' },
        found.length > mostRows && `Search for the other ${plural(found.length - mostRows, view.by)}, or download them. `,
        'Work counts for what it asks for. “Of all use” is in the resource where that is largest, so it may add up to over 100%.'));
  }

  function change(/** @type {Partial<typeof view>} */ part) {
    remember(Object.assign(view, part));
    load();
  }

  async function download() {
    const name = `berth-usage-by-${view.by}-${since.value}.csv`;
    const { csv } = await call('GetUsage', { ...question(), csv: true });
    const href = URL.createObjectURL(new Blob([csv], { type: 'text/csv' }));
    h('a', { href, download: name }).click();
    URL.revokeObjectURL(href);
  }

  by.addEventListener('change', () => change({ by: by.value, only: '' }));
  since.addEventListener('change', () => change({ since: since.value }));
  offer(by, [['owner', 'By owner'], ['team', 'By team']], view.by);
  offer(since, periods.map(([name, title]) => [name, title]), periods.some(([name]) => name === view.since) ? view.since : '7d');
  return h('div', { class: 'page usage' },
    h('div', { class: 'heading' }, h('h1', {}, 'Usage'),
      h('div', { class: 'actions' }, by, since, button('Download CSV', () => download().catch((error) => showFailure(failure, error))))),
    failure, key, charts, totalsCard);
}

/** @param {number} hours */
const inHours = (hours) => (hours > 0 && hours < 0.01 ? '<0.01' : number(hours < 100 ? hours : Math.round(hours)));
