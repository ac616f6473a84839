// Turns the API's rows of usage into totals and plots.
import { bytes } from '../core/format.js';
import { day, hour } from '../core/time.js';
import { hueCount, palette } from '../parts/palette.js';

/** @typedef {{name: string, detail: string, colour: string, hours: Map<string, number>, share: number}} Total */
/** @typedef {{name: string, title: string, colour: string}} Series Its name is empty for all the others together. */

const builtIn = new Map([['gpu', 'GPUs'], ['cpu', 'CPUs'], ['memory', 'Memory']]);
const significant = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: 'morePrecision' });

/** @param {string} resource */
export const titleOf = (resource) => builtIn.get(resource) ?? resource;

/**
 * @param {Api.UsageRow} row
 * @param {string} by
 */
const nameOf = ({ owner, team }, by) => (by === 'team' && team) || owner;

/** @param {Api.UsageRow[]} rows */
function addUp(rows) {
  /** @type {Map<string, number>} */
  const hours = new Map();
  for (const [resource, more] of rows.flatMap((row) => Object.entries(row.hours))) hours.set(resource, (hours.get(resource) ?? 0) + more);
  return hours;
}

/**
 * Gives one total for each name, the largest first. An owner who has changed teams has several rows.
 * @param {Api.UsageReport} report
 * @param {string} by
 * @returns {Total[]}
 */
export function totalsOf({ usage }, by) {
  const all = addUp(usage);
  const totals = [...Map.groupBy(usage, (row) => nameOf(row, by))].map(([name, rows]) => {
    const hours = addUp(rows);
    const teams = rows.map(({ team }) => team).filter(Boolean).join(', ');
    const share = Math.max(...[...hours].map(([resource, amount]) => amount / (all.get(resource) || 1)));
    return { name, hours, share, detail: by === 'team' ? (teams ? '' : 'in no team') : teams };
  }).sort((a, b) => b.share - a.share);
  const colourOf = palette(totals.map(({ name }) => name));
  return totals.map((total) => ({ ...total, colour: colourOf(total.name) }));
}

/**
 * Lists the resources of which anything was held, the built-in ones first.
 * @param {Total[]} totals
 */
export function resourcesOf(totals) {
  const held = new Set(totals.flatMap(({ hours }) => [...hours].flatMap(([resource, amount]) => (amount > 0 ? resource : []))));
  return [...new Set([...builtIn.keys(), ...[...held].sort()])].filter((resource) => held.has(resource));
}

/**
 * @param {Total[]} totals
 * @param {string} only
 * @returns {Series[]}
 */
export function plotted(totals, only) {
  const grey = palette([])('');
  if (only) return [{ name: only, title: only, colour: totals.find(({ name }) => name === only)?.colour ?? grey }];
  const apart = totals.slice(0, hueCount).map(({ name, colour }) => ({ name, title: name, colour }));
  return totals.length > hueCount ? [...apart, { name: '', title: 'all others', colour: grey }] : apart;
}

/**
 * A column is hours of use over its length. The last one reaches only to the present, so it does not dip.
 * @param {Api.UsageReport} report
 * @param {string} by
 * @param {Series[]} series
 * @param {string} resource
 * @returns {import('../parts/plot.js').PlotData}
 */
export function plotOf(report, by, series, resource) {
  const [since, until, step] = [Date.parse(report.since), Date.parse(report.until), 1000 * parseFloat(report.step ?? '')];
  const byStart = Map.groupBy(report.usage, ({ start }) => Date.parse(start ?? ''));
  const unit = resource === 'memory' ? 2 ** 30 : 1;
  // Use that is kept by the day goes by the days of UTC.
  const date = /** @type {const} */ ({ month: 'short', day: 'numeric', timeZone: step < day ? undefined : 'UTC' });
  const time = /** @type {const} */ ({ hour: 'numeric', minute: '2-digit' });
  const label = new Intl.DateTimeFormat(undefined, step === hour ? time : date);
  const period = new Intl.DateTimeFormat(undefined, step < day ? { ...date, ...time } : date);
  const columns = [];
  for (let start = since; start < until; start += step) {
    const end = Math.min(start + step, until);
    const rows = byStart.get(start) ?? [];
    const values = series.map(({ name }) => (unit * (addUp(rows.filter((row) => nameOf(row, by) === name)).get(resource) ?? 0) * hour) / (end - start));
    columns.push({ label: label.format(start), period: step < day ? period.formatRange(start, end) : `${period.formatRange(start, end - 1)}, UTC`, values });
  }
  return {
    series: series.map(({ title, colour }) => ({ name: title, colour })), columns,
    ...(resource === 'memory' ? { write: bytes, base: 1024 } : { write: significant.format, base: 1 }),
  };
}
